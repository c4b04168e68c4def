//! What a compiler's flags change about the meaning of a source.

use crate::Language;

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
    /// Whether a complex division may use the textbook formula, which can overflow.
    pub has_limited_range: bool,
    /// The form of Fortran, where it does not go by the file's ending.
    pub form: Option<Language>,
    /// The bytes of C's `long` and `size_t`.
    pub word: u8,
    /// The flag by which structures are laid out in another way than usual.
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
            promoted: [gnu("-freal-4-real-").unwrap_or(4), gnu("-freal-8-real-").unwrap_or(8)],
            is_fast: is_after(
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
            word: if is_after(&["-m32", "-mx32"], &["-m64"]) { 4 } else { 8 },
            packing: flags.iter().find(packs).cloned(),
            has_short_enums: is_after(&["-fshort-enums"], &["-fno-short-enums"]),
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
