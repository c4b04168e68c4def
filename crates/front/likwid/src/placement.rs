//! What the commands that pin a program share: the flag `-s`, and LIKWID's environment variables.

use std::ffi::OsString;

use eaves_pin::SkipMask;

use crate::layout::joined;
use crate::options::{Flag, Options};

pub const SKIP: Flag = Flag::value(
    &["s", "skip"],
    "<hex>",
    "Do not pin the threads whose bits are set; a runtime's helper threads need no mask",
);

/// Checks the mask of `-s`, and returns it as an option of `eaves stat`.
pub fn skip_option(options: &Options) -> anyhow::Result<Option<String>> {
    options.parsed("s", str::parse::<SkipMask>)?;
    Ok(options.value("s").map(|mask| format!("--skip={mask}")))
}

/// The variables from which programs written for LIKWID read the CPUs that they are pinned to.
pub fn variables(cpus: &[u32]) -> Vec<(String, OsString)> {
    let mut main_thread_last = cpus.to_vec();
    main_thread_last.rotate_left(1);
    let mut variables = vec![
        ("LIKWID_HWTHREADS", joined(cpus, ",")),
        ("LIKWID_PIN", joined(main_thread_last, ",")),
    ];
    if std::env::var_os("CILK_NWORKERS").is_none() {
        variables.push(("CILK_NWORKERS", cpus.len().to_string()));
    }
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}
