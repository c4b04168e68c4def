//! Parses `/proc/PID/maps` and `smaps`.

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

/// The mappings in the text of `smaps` that have most of their memory on small pages.
pub fn on_small_pages(smaps: &[u8]) -> Vec<Range<u64>> {
    let (mut ranges, mut resident) = (Vec::new(), 0);
    let mut mapping = None;
    for line in smaps.split(|&byte| byte == b'\n') {
        let kibibytes = |label: &str| -> Option<u64> {
            let value = str::from_utf8(line.strip_prefix(label.as_bytes())?).ok()?;
            value.split_whitespace().next()?.parse().ok()
        };
        // The pages of hugetlbfs do not count as resident.
        resident = kibibytes("Rss:").unwrap_or(resident);
        match kibibytes("AnonHugePages:") {
            Some(huge) => ranges.extend(mapping.take().filter(|_| 2 * huge < resident)),
            None => mapping = lines(line).next().map(|it| it.range).or(mapping),
        }
    }
    ranges
}

/// The path in a mapping's name, as the kernel spells it. Anonymous memory has none.
pub fn file_name(name: &[u8]) -> Option<&[u8]> {
    let is_file = name.starts_with(b"/") && name != b"//anon" && !name.starts_with(b"/memfd:");
    (is_file || name == b"[vdso]").then(|| name.strip_suffix(b" (deleted)").unwrap_or(name))
}

#[test]
fn a_mapping_is_on_small_pages_unless_half_of_it_is_on_huge_ones() {
    let entry = |start: u64, resident: u32, huge: u32| {
        let range = format!("{start:x}-{:x}", start + 1);
        format!("{range} rw-p 00000000 00:00 0 \nRss: {resident} kB\nAnonHugePages: {huge} kB\n")
    };
    let smaps = [entry(16, 4096, 2048), entry(32, 4100, 2048), entry(48, 0, 0), entry(64, 8, 0)];
    assert_eq!(on_small_pages(smaps.concat().as_bytes()), [32..33, 64..65]);
}
