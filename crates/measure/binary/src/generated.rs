//! Reads the names that JIT compilers give their code: perf maps, jitdump files and objects in memory.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;

use eaves_profile::SourceLocation;
use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// A function in memory that no file backs.
#[derive(Debug, Clone, PartialEq)]
pub struct GeneratedFunction {
    pub addresses: Range<u64>,
    pub name: String,
    /// The source from each address on, in the order of the addresses.
    pub lines: Vec<(u64, SourceLocation)>,
}

fn function(start: u64, bytes: u64, name: &str) -> Option<GeneratedFunction> {
    let addresses = start..start.checked_add(bytes).filter(|_| bytes != 0)?;
    Some(GeneratedFunction { addresses, name: name.into(), lines: Vec::new() })
}

fn line(file: &str, line: u32) -> SourceLocation {
    SourceLocation { function: None, file: Some(file.into()), line: Some(line) }
}

/// Parses the lines `START SIZE NAME`. A line that is damaged, as the last may be, is left out.
pub fn parse_perf_map(text: &str) -> Vec<GeneratedFunction> {
    let parse = |text: &str| {
        let mut fields = text.splitn(3, ' ');
        let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
        let (start, bytes, name) = (number()?, number()?, fields.next()?);
        let Some((name, source)) = javascript(name) else { return function(start, bytes, name) };
        Some(GeneratedFunction { lines: vec![(start, source)], ..function(start, bytes, name)? })
    };
    text.lines().filter_map(parse).collect()
}

/// Splits V8's `JS:*name file:line:column`. The sign before the name tells its compiler.
fn javascript(text: &str) -> Option<(&str, SourceLocation)> {
    let text = ["JS:", "LazyCompile:", "Function:"].iter().find_map(|it| text.strip_prefix(it))?;
    let (name, place) = text.trim_start_matches(['*', '~', '^', '+', '\'']).split_once(' ')?;
    let mut parts = place.rsplitn(3, ':').skip(1);
    let (number, file) = (parts.next()?.parse().ok()?, parts.next()?);
    let name = if name.is_empty() { "(anonymous)" } else { name };
    Some((name, line(file.trim_start_matches("file://"), number)))
}

/// Reads a jitdump file up to its end, or to its first damaged record.
pub fn parse_jitdump(file: impl Read) -> Vec<GeneratedFunction> {
    let (mut functions, mut lines) = (Vec::new(), HashMap::new());
    let Ok(mut reader) = JitDumpReader::new(file) else { return functions };
    while let Ok(Some(record)) = reader.next_record() {
        match record.parse() {
            Ok(JitDumpRecord::CodeDebugInfo(info)) => {
                let entries = info.entries.iter().filter(|entry| entry.line != 0).map(|entry| {
                    let file = entry.file_path.as_slice();
                    (entry.code_addr, line(&String::from_utf8_lossy(&file), entry.line))
                });
                lines.insert(info.code_addr, Vec::from_iter(entries));
            }
            Ok(JitDumpRecord::CodeLoad(code)) => {
                let (name, bytes) = (code.function_name.as_slice(), code.code_bytes.len() as u64);
                let new = function(code.code_addr, bytes, &String::from_utf8_lossy(&name));
                let lines = lines.remove(&code.code_addr).unwrap_or_default();
                functions.extend(new.map(|new| GeneratedFunction { lines, ..new }));
            }
            Ok(_) => {}
            Err(_) => break,
        }
    }
    functions
}

/// Reads an object that was registered for debuggers. Its sections have their addresses in memory.
pub fn parse_object(bytes: &[u8]) -> Vec<GeneratedFunction> {
    let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
    let loaded = |symbol: object::Symbol<'_, '_>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let start = section.address().checked_add(symbol.address())?;
        function(start, symbol.size(), symbol.name().ok()?)
    };
    file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).filter_map(loaded).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_maps_of_java_and_node_are_read() {
        let text = "0x00007f00 0x00000010 double Nb.dot(double[], double[])\r\n\
            8000 1d0 JS:*f /a b/c.js:12:11\n8200 5 JS:~ /c.js:1:1\n9000 0 empty\nffffffffffffffff 9 over\n91";
        let found = parse_perf_map(text);
        let names: Vec<_> = found.iter().map(|it| (&it.name[..], it.addresses.clone())).collect();
        let java = ("double Nb.dot(double[], double[])", 0x7f00..0x7f10);
        assert_eq!(names, [java, ("f", 0x8000..0x81d0), ("(anonymous)", 0x8200..0x8205)]);
        assert_eq!(found[1].lines, [(0x8000, line("/a b/c.js", 12))]);
    }

    #[test]
    fn a_jitdump_that_is_cut_short_keeps_its_whole_records() {
        let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
        let header = words(&[0x4a69_5444, 1, 40, 62, 0, 1, 0, 0, 0, 0]);
        let load =
            [words(&[0, 64, 0, 0, 1, 1, 0x500, 0, 0x500, 0, 4, 0, 0, 0]), b"dot\0code".into()];
        let file = [&header[..], &load.concat(), &load[0]].concat();
        assert_eq!(parse_jitdump(&file[..]), Vec::from_iter(function(0x500, 4, "dot")));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn no_map_gives_an_empty_function(text in "([0-9fx]{0,17} ){0,3}(JS:)?[*a :1é\n]{0,12}") {
            prop_assert!(parse_perf_map(&text).iter().all(|it| !it.addresses.is_empty()));
        }
    }
}
