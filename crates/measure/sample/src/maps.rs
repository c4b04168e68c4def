//! Translates the addresses of a process into files and offsets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use eaves_tracee::maps::{Line, file_name, lines};
use rangemap::RangeMap;

use crate::location::Location;

#[derive(Debug, Clone, PartialEq)]
pub struct Mapping {
    pub start: u64,
    pub bytes: u64,
    pub offset: u64,
    /// An index in [`Files`], or `None` for generated code.
    pub file: Option<usize>,
}

/// The executable mappings of one process.
#[derive(Default, Clone)]
pub struct Maps(RangeMap<u64, Option<Placement>>);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Placement {
    file: usize,
    /// What to subtract from an address to get its offset.
    bias: u64,
}

/// The files that any process has mapped as code.
#[derive(Default)]
pub struct Files {
    pub paths: Vec<PathBuf>,
}

impl Files {
    /// Adds a mapping's file if it is new. Anonymous memory has no index.
    pub fn index_of(&mut self, name: &[u8]) -> Option<usize> {
        let path = OsStr::from_bytes(file_name(name)?);
        self.paths.iter().position(|known| known == path).or_else(|| {
            self.paths.push(path.into());
            Some(self.paths.len() - 1)
        })
    }
}

impl Maps {
    /// Parses the text of `/proc/PID/maps`.
    pub fn parse(text: &[u8], files: &mut Files) -> Self {
        let mapping = |Line { range, offset, name, .. }| Mapping {
            start: range.start,
            bytes: range.end - range.start,
            offset,
            file: files.index_of(name),
        };
        let mut maps = Self::default();
        lines(text)
            .filter(|line| line.access.contains(&b'x'))
            .map(mapping)
            .for_each(|it| maps.add(it));
        maps
    }

    pub fn add(&mut self, Mapping { start, bytes, offset, file }: Mapping) {
        let placement = file.map(|file| Placement { file, bias: start.wrapping_sub(offset) });
        if let Some(end) = start.checked_add(bytes).filter(|_| bytes != 0) {
            self.0.insert(start..end, placement);
        }
    }

    /// Returns `None` if no known mapping contains the address.
    pub fn location(&self, address: u64) -> Option<Location> {
        Some(match *self.0.get(&address)? {
            Some(Placement { file, bias }) => {
                Location::InFile { file, offset: address.wrapping_sub(bias) }
            }
            None => Location::Generated { address },
        })
    }

    /// Lists the mappings of files, each with its first address and that address's file and offset.
    pub fn of_files(&self) -> impl Iterator<Item = (u64, usize, u64)> {
        self.0.iter().filter_map(|(range, placement)| {
            placement
                .map(|Placement { file, bias }| (range.start, file, range.start.wrapping_sub(bias)))
        })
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
                Some(Location::Generated { address: 0x5000 })
            ]
        );
    }
}
