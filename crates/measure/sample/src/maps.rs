//! Translates the addresses of a process into files and offsets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::samples::Location;

#[derive(Debug, Clone, PartialEq)]
pub struct Mapping {
    pub start: u64,
    pub bytes: u64,
    pub offset: u64,
    /// An index in [`Files`], or `None` for generated code.
    pub file: Option<usize>,
}

/// The executable mappings of one process, oldest first.
#[derive(Default, Clone)]
pub struct Maps(Vec<Mapping>);

/// The files that any process has mapped as code.
#[derive(Default)]
pub struct Files {
    pub paths: Vec<PathBuf>,
}

impl Files {
    /// Adds a mapping's name, as the kernel spells it, if it is new. Anonymous memory has no index.
    pub fn index_of(&mut self, name: &[u8]) -> Option<usize> {
        let is_file = name.starts_with(b"/") && name != b"//anon" && !name.starts_with(b"/memfd:");
        if !is_file && name != b"[vdso]" {
            return None;
        }
        let path = OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name));
        self.paths.iter().position(|known| known == path).or_else(|| {
            self.paths.push(path.into());
            Some(self.paths.len() - 1)
        })
    }
}

impl Maps {
    /// Parses the text of `/proc/PID/maps`.
    pub fn parse(text: &[u8], files: &mut Files) -> Self {
        let hexadecimal =
            |digits: &[u8]| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let mapping = |line: &[u8]| {
            let mut fields = line.splitn(6, |&byte| byte == b' ');
            let mut range = fields.next()?.split(|&byte| byte == b'-').map(hexadecimal);
            let (start, end) = (range.next()??, range.next()??);
            fields.next().filter(|access| access.contains(&b'x'))?;
            let offset = hexadecimal(fields.next()?)?;
            let file = files.index_of(fields.nth(2).unwrap_or_default().trim_ascii_start());
            Some(Mapping { start, bytes: end.checked_sub(start)?, offset, file })
        };
        Self(text.split(|&byte| byte == b'\n').filter_map(mapping).collect())
    }

    pub fn add(&mut self, new: Mapping) {
        self.0.retain(|old| old.start != new.start || old.bytes > new.bytes);
        self.0.push(new);
    }

    /// Returns `None` if no known mapping contains the address.
    pub fn location(&self, address: u64) -> Option<Location> {
        let mapping = self.0.iter().rfind(|it| address.wrapping_sub(it.start) < it.bytes)?;
        let offset = (address - mapping.start).wrapping_add(mapping.offset);
        Some(mapping.file.map_or(Location::Generated, |file| Location::InFile { file, offset }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_executable_mappings_count_and_a_name_may_have_blanks() {
        let text = b"1000-2000 r--p 00000000 08:01 7    /bin/a b\n\
            2000-4000 r-xp 00001000 08:01 7    /bin/a b (deleted)\n\
            5000-6000 rwxp 00000000 00:00 0 \n\
            garbage\n";
        let mut files = Files::default();
        let maps = Maps::parse(text, &mut files);
        assert_eq!(files.paths, [PathBuf::from("/bin/a b")]);
        assert_eq!(
            [0x1800, 0x2010, 0x4000, 0x5000].map(|address| maps.location(address)),
            [
                None,
                Some(Location::InFile { file: 0, offset: 0x1010 }),
                None,
                Some(Location::Generated)
            ]
        );
    }
}
