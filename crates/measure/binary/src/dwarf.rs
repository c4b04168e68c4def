//! Opens the units of a file's debugging information.

use std::borrow::Cow;

use addr2line::gimli::{self, DwarfSections, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

pub fn for_each_unit(
    file: &object::File<'_>,
    mut visit: impl FnMut(gimli::UnitRef<'_, Reader<'_>>) -> gimli::Result<()>,
) -> gimli::Result<()> {
    let sections = DwarfSections::load(|id| -> gimli::Result<Cow<'_, [u8]>> {
        Ok(file
            .section_by_name(id.name())
            .and_then(|it| it.uncompressed_data().ok())
            .unwrap_or_default())
    })?;
    let dwarf = sections.borrow(|section| EndianSlice::new(section, LittleEndian));
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        visit(dwarf.unit(header)?.unit_ref(&dwarf))?;
    }
    Ok(())
}
