//! The source languages, and how a file name selects one.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Fortran,
    FixedFormFortran,
}

impl Language {
    /// Chooses the language by the file extension, as compilers do. Unknown extensions are C.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "f" | "for" | "ftn" | "f77" | "fpp" => Self::FixedFormFortran,
            "f90" | "f95" | "f03" | "f08" | "f18" => Self::Fortran,
            _ => Self::C,
        }
    }

    /// The canonical spelling of a name: lower case in Fortran, and unchanged in C.
    pub fn spelling(self, name: &str) -> String {
        if self == Self::C { name.to_owned() } else { name.to_lowercase() }
    }
}
