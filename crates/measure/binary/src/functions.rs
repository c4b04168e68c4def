//! Finds where functions begin and end, from symbols or, in a stripped file, from its unwind tables.

use std::collections::BTreeMap;

use addr2line::gimli::{self, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub start: u64,
    /// Its demangled symbol.
    pub name: Option<String>,
}

/// The functions of one file, by their start addresses.
#[derive(Default)]
pub struct Functions(BTreeMap<u64, Entry>);

#[derive(Default)]
struct Entry {
    end: Option<u64>,
    /// The mangled symbol.
    name: Option<String>,
}

impl Functions {
    pub fn add_symbols(&mut self, file: &object::File<'_>) {
        let all = file.symbols().chain(file.dynamic_symbols());
        for symbol in
            all.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
        {
            let Entry { end, name } = self.0.entry(symbol.address()).or_default();
            *end = end
                .or((symbol.size() != 0).then(|| symbol.address().saturating_add(symbol.size())));
            let new = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
            // Of several names for one function, the public one has the fewest underscores.
            let rank = |name: &str| (name.len() - name.trim_start_matches('_').len(), name.len());
            if !new.is_empty() && name.as_deref().is_none_or(|old| rank(&new) < rank(old)) {
                *name = Some(new.into_owned());
            }
        }
    }

    pub fn add(&mut self, addresses: std::ops::Range<u64>, name: String) {
        self.0.insert(addresses.start, Entry { end: Some(addresses.end), name: Some(name) });
    }

    /// Adds the functions in `.eh_frame`. Call it after adding symbols, whose functions it does not split.
    pub fn add_unwind_entries(&mut self, file: &object::File<'_>) -> Option<()> {
        let section = file.section_by_name(".eh_frame")?;
        let table = gimli::EhFrame::new(section.data().ok()?, gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = table.entries(&bases);
        while let Some(entry) = entries.next().ok()? {
            if let gimli::CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(gimli::EhFrame::cie_from_offset)
            {
                let start = entry.initial_address();
                let before = self.0.range(..start).next_back().and_then(|(_, known)| known.end);
                if before.is_none_or(|end| end <= start) {
                    self.0.entry(start).or_default().end.get_or_insert(entry.end_address());
                }
            }
        }
        Some(())
    }

    /// Code between two known functions counts as one unnamed function.
    pub fn start_of(&self, address: u64) -> u64 {
        match self.0.range(..=address).next_back() {
            Some((_, &Entry { end: Some(end), .. })) if end <= address => end,
            Some((&start, _)) => start,
            None => 0,
        }
    }

    pub fn containing(&self, address: u64) -> Function {
        let start = self.start_of(address);
        let symbol = self.0.get(&start).and_then(|entry| entry.name.as_deref());
        Function { start, name: symbol.map(crate::names::demangle) }
    }
}
