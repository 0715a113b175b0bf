//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use layoutbench_spec::format::duration;

const TICK: Duration = Duration::from_millis(500);
const TICKS_PER_LINE: u32 = 60;

/// Unlike `eprintln!`, this does not panic when nobody reads.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// A bar with the time left, which library code sizes and advances. Dropping it clears it.
pub fn bar(task: &'static str) -> ProgressBar {
    start(task, "{prefix:>13} [{bar:30}] {percent:>3}%, {eta} left  {wide_msg}")
}

/// For work of unknown length: the time so far, and what library code says that it is doing.
pub fn spinner(task: &'static str) -> ProgressBar {
    start(task, "{prefix:>13} {elapsed}  {wide_msg}")
}

/// Shows a spinner during `work` that reports no progress, unless it is over at once.
pub fn during<T>(task: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = spinner(task);
    work()
}

fn start(task: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_prefix(task).with_finish(ProgressFinish::AndClear);
    let watched = bar.downgrade();
    std::thread::spawn(move || {
        for ticks in 1.. {
            std::thread::sleep(TICK);
            let Some(bar) = watched.upgrade().filter(|bar| !bar.is_finished()) else { break };
            bar.tick();
            if bar.is_hidden() && ticks % TICKS_PER_LINE == 0 {
                say(log_line(&bar, TICK * ticks));
            }
        }
    });
    bar
}

fn log_line(bar: &ProgressBar, elapsed: Duration) -> String {
    let percent = bar.length().and_then(|length| (bar.position().min(length) as u128 * 100).checked_div(length.into()));
    let details = [percent.map(|percent| format!("{percent}%")), Some(bar.message()).filter(|text| !text.is_empty())];
    let details: String = details.iter().flatten().map(|detail| format!(", {detail}")).collect();
    format!("{} for {}{details}", bar.prefix(), duration(elapsed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_what_is_known() {
        let bar = ProgressBar::hidden().with_prefix("Measuring");
        bar.set_length(0);
        assert_eq!(log_line(&bar, Duration::from_secs(30)), "Measuring for 30s");
        bar.set_length(3);
        let bar = bar.with_position(2).with_message("round 2 of 5");
        assert_eq!(log_line(&bar, Duration::from_secs(120)), "Measuring for 2m, 66%, round 2 of 5");
    }
}
