//! Gives the row of a loop or a function its name and its place.

use eaves_profile::{Code, CodeKind, Module, Profile, SourceLocation};

use crate::document::{Place, Row};

/// Starts the row of the function with this index.
pub fn function_row(profile: &Profile, index: usize) -> Row {
    let place = function_place(profile, index);
    Row { name: name_of(profile, index, &place), place: Some(place), ..Row::default() }
}

/// Starts the row of some code. An inlined loop is named after the function that it was written in.
pub fn code_row(profile: &Profile, code: &Code) -> Row {
    let Some(function) = code.function.filter(|_| code.kind != CodeKind::Generated) else {
        let name = match code.kind {
            CodeKind::Waiting => "(waiting for other threads or ranks)",
            _ => "(generated code)",
        };
        return Row { name: name.into(), ..Row::default() };
    };
    let depth = if let CodeKind::Loop { depth, .. } = code.kind { depth } else { 0 };
    let function_place = function_place(profile, function);
    let mut place =
        Place { address: code.address, depth, file: None, line: None, ..function_place };
    let mut name = name_of(profile, function, &place);
    if let Some(source) = &code.source {
        if let Some(inlined) = source.function.as_ref().filter(|_| !source.inlined_from.is_empty())
        {
            name = inlined.clone();
        }
        (place.file, place.line) = (Some(source.file.clone()), Some(source.line));
        place.inlined_from = source.inlined_from.iter().map(call_site).collect();
    }
    Row { name, place: Some(place), ..Row::default() }
}

/// The module that contains the function with this index.
pub fn module_of(profile: &Profile, function: usize) -> &Module {
    &profile.modules[profile.functions[function].module]
}

pub fn function_place(profile: &Profile, index: usize) -> Place {
    let function = &profile.functions[index];
    let SourceLocation { function: debug_name, file, line } = function.source.clone();
    Place {
        module: module_of(profile, index).path.clone(),
        address: function.address,
        function: function.symbol.clone().or(debug_name),
        file,
        line,
        ..Place::default()
    }
}

/// Code in an unnamed function is named by its module and address.
pub fn name_of(profile: &Profile, function: usize, place: &Place) -> String {
    let by_address =
        || format!("{}+{:#x}", module_of(profile, function).file_name(), place.address);
    place.function.clone().unwrap_or_else(by_address)
}

fn call_site(call: &SourceLocation) -> String {
    let function = call.function.as_deref().unwrap_or("?");
    let file = call.file.as_deref().unwrap_or("?");
    let line = call.line.map_or(String::new(), |line| format!(":{line}"));
    format!("{function} at {}{line}", file.rsplit('/').next().unwrap_or(file))
}
