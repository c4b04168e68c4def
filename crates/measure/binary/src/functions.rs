//! Where functions begin and end: from symbols, or in a stripped file from its unwinding tables.

use std::collections::BTreeMap;

use addr2line::gimli::{self, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub start: u64,
    /// Demangled.
    pub name: Option<String>,
}

/// By start: the end if it is known, and the symbol.
#[derive(Default)]
pub struct Functions(BTreeMap<u64, (Option<u64>, Option<String>)>);

impl Functions {
    pub fn add_symbols(&mut self, file: &object::File<'_>) {
        let all = file.symbols().chain(file.dynamic_symbols());
        for symbol in
            all.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
        {
            let (end, name) = self.0.entry(symbol.address()).or_default();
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

    /// After the symbols, whose functions it does not split.
    pub fn add_unwinding_entries(&mut self, file: &object::File<'_>) -> Option<()> {
        let section = file.section_by_name(".eh_frame")?;
        let table = gimli::EhFrame::new(section.data().ok()?, gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = table.entries(&bases);
        while let Some(entry) = entries.next().ok()? {
            if let gimli::CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(gimli::EhFrame::cie_from_offset)
            {
                let start = entry.initial_address();
                let before = self.0.range(..start).next_back().and_then(|(_, &(end, _))| end);
                if before.is_none_or(|end| end <= start) {
                    self.0.entry(start).or_default().0.get_or_insert(entry.end_address());
                }
            }
        }
        Some(())
    }

    /// Code between two known functions counts as one without a name.
    pub fn start_of(&self, address: u64) -> u64 {
        match self.0.range(..=address).next_back() {
            Some((_, &(Some(end), _))) if end <= address => end,
            Some((&start, _)) => start,
            None => 0,
        }
    }

    pub fn holding(&self, address: u64) -> Function {
        let start = self.start_of(address);
        let symbol = self.0.get(&start).and_then(|(_, symbol)| symbol.as_deref());
        Function { start, name: symbol.map(crate::names::readable) }
    }
}
