//! What a compiler's flags change about the meaning of a source.

use crate::Language;

/// They change types in ways that are not followed.
const UNFOLLOWED: [&str; 5] = ["-m32", "-mx32", "-fpack-struct", "-fshort-enums", "-fshort-wchar"];

#[derive(Debug, Clone)]
pub struct Dialect {
    /// The bytes of Fortran's types that name no kind.
    pub real: u8,
    pub double: u8,
    pub integer: u8,
    /// What `real(4)` and `real(8)` stand for.
    promoted: [u8; 2],
    /// Whether powers may be multiplied out, and divisions by constants become products.
    pub is_fast: bool,
    /// The form of Fortran, where it does not go by the file's ending.
    pub form: Option<Language>,
    pub warnings: Vec<String>,
}

impl Dialect {
    pub fn of(flags: &[String]) -> Self {
        let joined = format!(" {} ", flags.join(" "));
        let has = |names: &[&str]| names.iter().any(|name| joined.contains(&format!(" {name} ")));
        let gnu =
            |prefix: &str| flags.iter().rev().find_map(|it| it.strip_prefix(prefix)?.parse().ok());
        let is_wide = has(&["-r8", "-real-size 64", "-autodouble", "-Mr8"]);
        let unfollowed =
            flags.iter().filter(|it| UNFOLLOWED.iter().any(|name| it.starts_with(name)));
        let last_of = |names: &[&str]| flags.iter().rposition(|it| names.contains(&it.as_str()));
        let (fixed, free) =
            (last_of(&["-ffixed-form", "-fixed"]), last_of(&["-ffree-form", "-free"]));
        Self {
            real: gnu("-fdefault-real-").unwrap_or(if is_wide { 8 } else { 4 }),
            double: gnu("-fdefault-double-").or(gnu("-fdefault-real-").map(|_| 16)).unwrap_or(8),
            integer: if has(&["-fdefault-integer-8", "-i8", "-integer-size 64"]) { 8 } else { 4 },
            promoted: [gnu("-freal-4-real-").unwrap_or(4), gnu("-freal-8-real-").unwrap_or(8)],
            is_fast: last_of(&["-Ofast", "-ffast-math", "-funsafe-math-optimizations"])
                > last_of(&["-fno-fast-math"]),
            form: fixed
                .or(free)
                .map(|_| if fixed > free { Language::FixedFormFortran } else { Language::Fortran }),
            warnings: unfollowed
                .map(|flag| format!("{flag} is not followed: types keep their usual sizes"))
                .collect(),
        }
    }

    /// The bytes of a real of this kind.
    pub fn promote(&self, kind: u8) -> u8 {
        match kind {
            4 => self.promoted[0],
            8 => self.promoted[1],
            _ => kind,
        }
    }
}
