//! Reads from DWARF which compiler built each part of a file. GCC also records its flags there.

use std::borrow::Cow;

use addr2line::gimli::{self, DwarfSections, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};
use rangemap::RangeMap;

pub fn read(file: &object::File<'_>) -> gimli::Result<RangeMap<u64, String>> {
    let sections = DwarfSections::load(|id| -> gimli::Result<Cow<'_, [u8]>> {
        Ok(file
            .section_by_name(id.name())
            .and_then(|it| it.uncompressed_data().ok())
            .unwrap_or_default())
    })?;
    let dwarf = sections.borrow(|section| EndianSlice::new(section, LittleEndian));
    let (mut producers, mut headers) = (RangeMap::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let mut entries = unit.entries();
        let Some(producer) =
            entries.next_dfs()?.and_then(|root| root.attr_value(gimli::DW_AT_producer))
        else {
            continue;
        };
        let (producer, mut ranges) =
            (dwarf.attr_string(&unit, producer)?.to_string_lossy(), dwarf.unit_ranges(&unit)?);
        while let Some(gimli::Range { begin, end }) = ranges.next()? {
            producers.extend((begin < end).then(|| (begin..end, producer.to_string())));
        }
    }
    Ok(producers)
}
