//! Clears the environment of every test process, so that tests pass whatever the shell exports.
//!
//! Variables such as `OMP_NUM_THREADS`, `SLURM_JOB_ID` and `EAVES_GROUPS` change what eaves and the
//! test programs do. Only those that locate tools, or that configure the test run, are kept.

/// It marks a cleared environment. A test that runs its own executable keeps what it has added.
const CLEARED: &str = "EAVES_TEST_ENVIRONMENT";

const KEPT_NAMES: &[&str] = &[
    "CI",
    "CPATH",
    "GOCACHE",
    "GOROOT",
    "HOME",
    "JAVA_HOME",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "PATH",
    "PROPTEST_CASES",
    "SSL_CERT_FILE",
    "TMPDIR",
    "UPDATE_EXPECT",
    "USER",
    "VIRTUAL_ENV",
    "WIDEST_ISA_ONLY",
    "XDG_CACHE_HOME",
];
const KEPT_PREFIXES: &[&str] = &["CARGO", "PIP_", "PYENV_", "RUST"];

fn is_kept(name: &str) -> bool {
    KEPT_NAMES.contains(&name) || KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The loader calls this before `main`, in each executable that links this crate.
#[used]
#[unsafe(link_section = ".init_array")]
static CLEAR_AT_START: extern "C" fn() = clear;

extern "C" fn clear() {
    if std::env::var_os(CLEARED).is_some() {
        return;
    }
    let names = std::env::vars_os().map(|(name, _)| name);
    let unwanted = names.filter(|name| !name.to_str().is_some_and(is_kept));
    // SAFETY: `main` has not started, so no other thread can read the environment.
    unsafe {
        unwanted.for_each(|name| std::env::remove_var(name));
        std::env::set_var(CLEARED, "1");
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn an_exported_variable_does_not_reach_a_test() {
        const INNER_RUN: &str = "RUST_INNER_RUN";
        if std::env::var_os(INNER_RUN).is_some() {
            return assert_eq!(std::env::var_os("OMP_NUM_THREADS"), None);
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.arg("an_exported_variable").env_remove(CLEARED).env(INNER_RUN, "1");
        let ran = crate::run(again.env("OMP_NUM_THREADS", "2")).succeeded();
        assert!(ran.stdout.contains("1 passed"), "{}", ran.stdout);
    }
}
