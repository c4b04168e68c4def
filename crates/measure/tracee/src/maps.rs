//! Parses `/proc/PID/maps`.

use std::ops::Range;

/// A line of `/proc/PID/maps`.
pub struct Line<'a> {
    pub range: Range<u64>,
    /// Letters such as `r-xp`.
    pub access: &'a [u8],
    pub offset: u64,
    pub name: &'a [u8],
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let hexadecimal = |digits: &[u8]| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.split(|&byte| byte == b'\n').filter_map(move |line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut ends = fields.next()?.split(|&byte| byte == b'-').map(hexadecimal);
        let range = Some(ends.next()??..ends.next()??).filter(|range| !range.is_empty())?;
        let (access, offset) = (fields.next()?, hexadecimal(fields.next()?)?);
        Some(Line {
            range,
            access,
            offset,
            name: fields.nth(2).unwrap_or_default().trim_ascii_start(),
        })
    })
}

/// The path in a mapping's name, as the kernel spells it. Anonymous memory has none.
pub fn file_name(name: &[u8]) -> Option<&[u8]> {
    let is_file = name.starts_with(b"/") && name != b"//anon" && !name.starts_with(b"/memfd:");
    (is_file || name == b"[vdso]").then(|| name.strip_suffix(b" (deleted)").unwrap_or(name))
}
