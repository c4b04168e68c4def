//! Reads from DWARF where global and static variables are declared.

use std::collections::HashMap;
use std::path::PathBuf;

use addr2line::gimli::{self, AttributeValue, Operation};
use eaves_profile::SourceLocation;

use crate::dwarf::{self, Reader};

/// The declarations by the variables' addresses. A declaration's `function` is the variable's own name.
pub fn read(file: &object::File<'_>) -> gimli::Result<HashMap<u64, SourceLocation>> {
    let mut declarations = HashMap::new();
    dwarf::for_each_unit(file, |unit| {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let location = (entry.tag() == gimli::DW_TAG_variable)
                .then(|| entry.attr_value(gimli::DW_AT_location)?.exprloc_value());
            let Some(Some(expression)) = location else { continue };
            let address = match expression.operations(unit.encoding()).next()? {
                Some(Operation::Address { address }) => address,
                Some(Operation::AddressIndex { index }) => unit.address(index)?,
                _ => continue,
            };
            let earlier = match entry.attr_value(gimli::DW_AT_specification) {
                Some(AttributeValue::UnitRef(offset)) => Some(unit.entry(offset)?),
                _ => None,
            };
            let value =
                |name| entry.attr_value(name).or_else(|| earlier.as_ref()?.attr_value(name));
            let name = value(gimli::DW_AT_name).and_then(|it| unit.attr_string(it).ok());
            let declaration = SourceLocation {
                function: name.map(|it| it.to_string_lossy().into()),
                file: value(gimli::DW_AT_decl_file).and_then(|it| path(unit, it)),
                line: value(gimli::DW_AT_decl_line)
                    .and_then(|it| it.udata_value()?.try_into().ok()),
            };
            declarations.entry(address).or_insert(declaration);
        }
        Ok(())
    })?;
    Ok(declarations)
}

fn path(unit: gimli::UnitRef<'_, Reader<'_>>, file: AttributeValue<Reader<'_>>) -> Option<String> {
    let AttributeValue::FileIndex(index) = file else { return None };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let parts = file.directory(header).into_iter().chain([file.path_name()]);
    let parts = unit.comp_dir.into_iter().chain(parts.filter_map(|it| unit.attr_string(it).ok()));
    let path = PathBuf::from_iter(parts.map(|it| it.to_string_lossy().into_owned()));
    Some(path.to_string_lossy().into())
}
