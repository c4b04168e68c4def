//! Reads from DWARF how each part of a file was compiled.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use addr2line::gimli;
use rangemap::RangeMap;

use crate::dwarf::Reader;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CompileUnit {
    /// The compiler. GCC also records its flags here, but no macros.
    pub producer: String,
    /// The compiler's working directory, to which the other paths may be relative.
    pub directory: PathBuf,
    pub file: PathBuf,
    /// The directories of the files that it includes.
    pub includes: Vec<PathBuf>,
}

pub fn read(file: &object::File<'_>) -> gimli::Result<RangeMap<u64, Arc<CompileUnit>>> {
    let mut units = RangeMap::new();
    crate::dwarf::for_each_unit(file, |unit| {
        let mut entries = unit.entries();
        let Some(producer) =
            entries.next_dfs()?.and_then(|root| root.attr_value(gimli::DW_AT_producer))
        else {
            return Ok(());
        };
        let path = |name: Reader<'_>| PathBuf::from(OsStr::from_bytes(name.slice()));
        let includes = unit.line_program.iter().flat_map(|it| it.header().include_directories());
        let own = Arc::new(CompileUnit {
            producer: unit.attr_string(producer)?.to_string_lossy().into(),
            directory: unit.comp_dir.map(path).unwrap_or_default(),
            file: unit.name.map(path).unwrap_or_default(),
            includes: includes.filter_map(|&it| unit.attr_string(it).ok()).map(path).collect(),
        });
        let mut ranges = unit.unit_ranges()?;
        while let Some(gimli::Range { begin, end }) = ranges.next()? {
            units.extend((begin < end).then(|| (begin..end, own.clone())));
        }
        Ok(())
    })?;
    Ok(units)
}
