//! libFuzzer on the target that `FUZZ_TARGET` names, after writing its seeds to `FUZZ_SEEDS`. `scripts/fuzz` runs it.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs, panic, process};

use layoutbench_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

fn prepare() {
    if let Ok(folder) = env::var("FUZZ_SEEDS") {
        for (number, seed) in (TARGET.seeds)().iter().enumerate() {
            fs::write(format!("{folder}/seed-{number}"), seed).expect("the folder takes files");
        }
        process::exit(0);
    }
    // Coverage must depend on the input alone.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool has started");
    // The first guard puts its hook in front of libFuzzer's, which aborts. It may excuse only a library's panics.
    layoutbench_orc::catch_panic(|| Ok(())).expect("nothing fails");
    let excuse = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if panic.location().is_some_and(|location| location.file().starts_with("harness/")) {
            eprintln!("{panic}");
            process::abort();
        }
        excuse(panic);
    }));
}

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| {
    // Refusing an input is no fault, but the message must print.
    _ = (TARGET.run)(input).map_err(|error| format!("{error:#}"));
});
