//! Numbers as people read them: three significant digits and a unit.

use std::time::Duration;

use bytesize::ByteSize;
use itertools::Itertools;

/// A time that was measured.
pub fn seconds(seconds: f64) -> String {
    match seconds {
        0.0 => "0 ms".into(),
        ..0.0009995 => format!("{} µs", significant(seconds * 1e6)),
        ..0.9995 => format!("{} ms", significant(seconds * 1e3)),
        _ => format!("{} s", significant(seconds)),
    }
}

/// A time that was chosen, exactly and as a flag takes it: `250ms`, `90s`, `24h`, `45d`.
pub fn duration(duration: Duration) -> String {
    let (mut number, mut unit) = (duration.as_nanos(), "ns");
    for (factor, next) in [(1000, "us"), (1000, "ms"), (1000, "s"), (60, "m"), (60, "h"), (24, "d")] {
        if !number.is_multiple_of(factor) || matches!((number, unit), (0, "s") | (24, "h")) {
            break;
        }
        (number, unit) = (number / factor, next);
    }
    format!("{number}{unit}")
}

/// In powers of 1,000, so that a ratio of two sizes can be seen at a glance.
pub fn bytes(bytes: f64) -> String {
    // Rounding comes first, because it can carry into the next unit.
    let step = 10_f64.powi((bytes.max(1.0).log10() as i32 - 2).max(0));
    let rounded = ((bytes / step).round() * step) as u64;
    let (size, whole_digits) = (ByteSize(rounded).display().si(), rounded.max(1).ilog10() as usize % 3 + 1);
    format!("{size:.*}", 3 - whole_digits)
}

/// A whole number with commas between the thousands.
pub fn count(count: f64) -> String {
    let digits: Vec<char> = (count.round() as u64).to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}

/// `1 file`, `1,824 files`, `3 queries`.
pub fn counted(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']))) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}ies", count(number as f64)),
        (_, None) => format!("{} {noun}s", count(number as f64)),
    }
}

/// `$0`, `$0.00412`, `$0.412`, `$4.12`, `$1,234`.
pub fn dollars(amount: f64) -> String {
    match amount {
        0.0 => "$0".into(),
        ..0.9995 => format!("${amount:.*}", (2.0 - amount.log10().floor()) as usize),
        ..999.995 => format!("${amount:.2}"),
        _ => format!("${}", count(amount)),
    }
}

/// `1.08×`, `3.2×`, `41×`.
pub fn factor(factor: f64) -> String {
    match factor {
        ..1.995 => format!("{factor:.2}×"),
        ..9.95 => format!("{factor:.1}×"),
        _ => format!("{}×", count(factor)),
    }
}

/// Never rounds some to none, or most to all.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 0.1 => "<0.1%".into(),
        percent if percent > 99.9 && percent < 100.0 => ">99.9%".into(),
        percent if (percent > 0.0 && percent < 9.95) || (percent > 99.0 && percent < 100.0) => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

pub fn significant(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value),
    }
}

/// `a, b and c`, or `a, b, c and 7 more` past `limit` items.
pub fn list(items: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > limit + 1 {
        let more = items.split_off(limit).len();
        items.push(format!("{more} more"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!(
            [0.99996, 0.0412, 0.00099996, 0.00025, 1234.5].map(seconds),
            ["1.00 s", "41.2 ms", "1.00 ms", "250 µs", "1,235 s"]
        );
        assert_eq!([0.0, 999.0, 999_600.0, 9_996_000.0].map(bytes), ["0 B", "999 B", "1.00 MB", "10.0 MB"]);
        assert_eq!([1.079, 1.999, 9.99].map(factor), ["1.08×", "2.0×", "10×"]);
        assert_eq!(
            [0.0, 0.004123, 0.9999, 41.2, 999.999].map(dollars),
            ["$0", "$0.00412", "$1.00", "$41.20", "$1,000"]
        );
    }

    #[test]
    fn a_share_is_none_or_all_only_when_it_is() {
        assert_eq!(
            [0.0, 0.0001, 0.016, 0.5, 0.996, 0.99999, 1.0].map(percent),
            ["0%", "<0.1%", "1.6%", "50%", "99.6%", ">99.9%", "100%"]
        );
    }

    #[test]
    fn lists_and_counts_read_as_english() {
        let letters = |n| ('a'..).take(n).map(String::from);
        assert_eq!([1, 3, 9].map(|n| list(letters(n), 2)), ["a", "a, b and c", "a, b and 7 more"]);
        assert_eq!([counted(1, "query"), counted(1824, "query")], ["1 query", "1,824 queries"]);
        assert_eq!(counted(2, "key"), "2 keys");
    }

    #[test]
    fn a_duration_reads_back_as_it_was() {
        let durations = ["0s", "250ms", "1500ms", "90s", "5m", "24h", "36h", "45d"];
        let parse = |text| humantime::parse_duration(text).unwrap();
        assert_eq!(durations.map(parse).map(duration), durations);
    }
}
