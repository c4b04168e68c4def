//! The compiler flags that change the meaning of source code.

use crate::Language;

#[derive(Debug, Clone)]
pub struct Dialect {
    /// The size in bytes of Fortran's default `real`. The next two fields are the other default
    /// kinds.
    pub real: u8,
    pub double: u8,
    pub integer: u8,
    /// The size in bytes of `real(4)`, which `-freal-4-real-N` changes.
    real_4_bytes: u8,
    /// The size in bytes of `real(8)`, which `-freal-8-real-N` changes.
    real_8_bytes: u8,
    /// Whether powers may be expanded to products, and divisions by constants to multiplications.
    pub has_fast_math: bool,
    /// Whether a complex division may use the textbook formula, which can overflow.
    pub has_limited_range: bool,
    /// The Fortran source form, if a flag overrides the file extension.
    pub form: Option<Language>,
    /// The size in bytes of C's `long` and `size_t`.
    pub long_bytes: u8,
    /// The flag that changes the layout of structures, if there is one.
    pub packing: Option<String>,
    pub has_short_enums: bool,
}

impl Dialect {
    pub fn of(flags: &[String]) -> Self {
        let joined = format!(" {} ", flags.join(" "));
        let has = |names: &[&str]| names.iter().any(|name| joined.contains(&format!(" {name} ")));
        let gnu =
            |prefix: &str| flags.iter().rev().find_map(|it| it.strip_prefix(prefix)?.parse().ok());
        let is_wide = has(&["-r8", "-real-size 64", "-autodouble", "-Mr8"]);
        let packs = |flag: &&String| {
            flag.starts_with("-fpack-") || matches!(flag.as_str(), "-m32" | "-mx32")
        };
        let last_of = |names: &[&str]| flags.iter().rposition(|it| names.contains(&it.as_str()));
        let (fixed, free) =
            (last_of(&["-ffixed-form", "-fixed"]), last_of(&["-ffree-form", "-free"]));
        let is_after = |names: &[&str], against: &[&str]| last_of(names) > last_of(against);
        Self {
            real: gnu("-fdefault-real-").unwrap_or(if is_wide { 8 } else { 4 }),
            double: gnu("-fdefault-double-").or(gnu("-fdefault-real-").map(|_| 16)).unwrap_or(8),
            integer: if has(&["-fdefault-integer-8", "-i8", "-integer-size 64"]) { 8 } else { 4 },
            real_4_bytes: gnu("-freal-4-real-").unwrap_or(4),
            real_8_bytes: gnu("-freal-8-real-").unwrap_or(8),
            has_fast_math: is_after(
                &["-Ofast", "-ffast-math", "-funsafe-math-optimizations"],
                &["-fno-fast-math"],
            ),
            has_limited_range: is_after(
                &["-Ofast", "-ffast-math", "-fcx-limited-range"],
                &["-fno-fast-math", "-fno-cx-limited-range"],
            ),
            form: fixed
                .or(free)
                .map(|_| if fixed > free { Language::FixedFormFortran } else { Language::Fortran }),
            long_bytes: if is_after(&["-m32", "-mx32"], &["-m64"]) { 4 } else { 8 },
            packing: flags.iter().find(packs).cloned(),
            has_short_enums: is_after(&["-fshort-enums"], &["-fno-short-enums"]),
        }
    }

    /// The size in bytes of a real of this kind.
    pub fn promote(&self, kind: u8) -> u8 {
        match kind {
            4 => self.real_4_bytes,
            8 => self.real_8_bytes,
            _ => kind,
        }
    }
}
