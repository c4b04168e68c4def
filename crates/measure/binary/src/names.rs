//! Demangles the symbols of C++, Rust and Fortran.

use std::borrow::Cow;

/// Longer names are cut. A few bytes of mangling can expand to megabytes of templates.
const MAX_CHARACTERS: usize = 1000;

pub fn demangle(symbol: &str) -> String {
    // A versioned symbol is "name@@VERSION".
    let symbol = symbol.split_once('@').map_or(symbol, |(name, _)| name);
    let name = match fortran(symbol) {
        Some(name) => Cow::Owned(name),
        None if symbol.starts_with('_') => addr2line::demangle_auto(symbol.into(), None),
        // The demangler would take a C function called `f` for the type `float`.
        None => symbol.into(),
    };
    match name.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into_owned(),
    }
}

/// Demangles a module procedure of gfortran, Intel's compilers or flang. A bare trailing
/// underscore stays, since C names have it too.
fn fortran(symbol: &str) -> Option<String> {
    let gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel =
        || symbol.strip_suffix('_')?.split_once("_mp_").filter(|_| !symbol.starts_with('_'));
    let flang = || symbol.strip_prefix("_QM")?.split_once('P');
    match gnu().or_else(intel).or_else(flang) {
        Some((module, procedure)) => Some(format!("{module}::{procedure}")),
        None => symbol.strip_prefix("_QP").map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_language_is_demangled() {
        for (symbol, name) in [
            ("_ZN4grid5sweepIdEEvPT_l", "void grid::sweep<double>(double*, long)"),
            ("_ZN4grid5sweep17h0123456789abcdefE", "grid::sweep"),
            ("_RNvCs1234_4grid5sweep", "grid::sweep"),
            ("__grid_MOD_sweep", "grid::sweep"),
            ("grid_mp_sweep_", "grid::sweep"),
            ("_QMgridPsweep", "grid::sweep"),
            ("dgemm_", "dgemm_"),
            ("f", "f"),
            ("Pi", "Pi"),
            ("exp@@GLIBC_2.29", "exp"),
        ] {
            assert_eq!(super::demangle(symbol), name);
        }
    }
}
