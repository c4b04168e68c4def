//! The user's source file, parsed with one set of sizes, and compiled on demand.

use std::cell::OnceCell;
use std::path::PathBuf;

use eaves_source::{Function, Nest, Options, Source, UnsupportedReason};
use indexmap::IndexSet;

use crate::code::{self, CodeError};
use crate::define::Define;
use crate::error::ModelError;
use crate::settings::{Settings, Sweep};

/// The value that a size gets for a trial, when its real value is missing or in doubt.
pub(crate) const TRIAL_SIZE: i64 = 100;

/// A parsed source file. Each point of a sweep has its own.
pub struct Program<'a> {
    pub settings: &'a Settings<'a>,
    pub source: Source,
    /// The definitions from the compiler's flags, from `-D` and from the sweep.
    defines: Vec<Define>,
    listing: OnceCell<Result<String, CodeError>>,
}

/// A nest that was asked for and can be modelled.
pub struct SelectedNest<'a> {
    pub function: Function<'a>,
    /// The index of the nest among those of its function.
    pub position: usize,
    pub nest: Nest,
}

/// The values of a compiler option, whether they are joined to it or follow it.
fn option_values<'a>(flags: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    let value = move |(index, flag): (usize, &'a String)| match flag.strip_prefix(option)? {
        "" => flags.get(index + 1).map(String::as_str),
        joined => Some(joined),
    };
    flags.iter().enumerate().filter_map(value)
}

impl<'a> Program<'a> {
    /// Parses the file. `swept` is the value that the sizes of the sweep take.
    pub fn read(settings: &'a Settings, swept: Option<i64>) -> Result<Self, ModelError> {
        let swept_sizes = settings.sweep.map_or(&[][..], Sweep::sizes);
        let from_sweep = swept.into_iter().flat_map(|value| {
            swept_sizes
                .iter()
                .map(move |name| Define { name: name.clone(), value: value.to_string() })
        });
        // A compiler reads `-DH=1e3` as a real number, so values in its flags are kept as they are typed.
        let as_typed = |text: &str| {
            let value = text.split_once('=').map_or("1", |(_, value)| value).to_owned();
            Some(Define { value, ..text.parse().ok()? })
        };
        let from_flags = option_values(&settings.toolchain.flags, "-D").filter_map(as_typed);
        let mut defines: Vec<Define> = Vec::new();
        for new in from_flags.chain(settings.input.defines.clone()).chain(from_sweep) {
            defines.retain(|old| old.name != new.name);
            defines.push(new);
        }
        let program = Self::with(settings, defines)?;
        program.check_sizes()?;
        swept_sizes.iter().try_for_each(|name| program.check_used(name))?;
        Ok(program)
    }

    fn with(settings: &'a Settings, defines: Vec<Define>) -> Result<Self, ModelError> {
        let (input, flags) = (settings.input, &settings.toolchain.flags);
        let pairs: Vec<_> = defines.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        let directories: Vec<PathBuf> = input
            .include_directories
            .iter()
            .cloned()
            .chain(option_values(flags, "-I").map(PathBuf::from))
            .chain(settings.own_headers.clone())
            .collect();
        let options = Options {
            defines: &pairs,
            include_directories: &directories,
            flags,
            predefined: &|| settings.toolchain.predefined().into(),
        };
        let source = Source::parse(&input.file, &input.text, &options)?;
        Ok(Self { settings, source, defines, listing: OnceCell::new() })
    }

    /// Refuses a value such as `-5` or `3.5` for a name that turns out to be a size.
    fn check_sizes(&self) -> Result<(), ModelError> {
        for (index, Define { name, value }) in self.defines.iter().enumerate() {
            let is_formula =
                value.starts_with(|it: char| it.is_ascii_digit() || "-+.(".contains(it));
            let is_whole = self.source.given.contains_key(&self.source.language.spelling(name));
            if !is_formula || is_whole && !value.starts_with('-') {
                continue;
            }
            let mut defines = self.defines.clone();
            defines[index].value = TRIAL_SIZE.to_string();
            let Ok(other) = Self::with(self.settings, defines) else { continue };
            let is_variable = other.source.declares(name);
            if other.usable_nests() > self.usable_nests() || is_variable && !is_whole {
                return Err(ModelError::BadSize { name: name.clone(), value: value.clone() });
            }
        }
        Ok(())
    }

    /// The number of nests that can be modelled, or that only lack a size.
    fn usable_nests(&self) -> usize {
        let all = self.source.functions().flat_map(|it| self.source.nests(it, &self.source.given));
        all.filter(|it| {
            !it.nest
                .as_ref()
                .is_err_and(|it| !matches!(it.reason, UnsupportedReason::MissingSize(_)))
        })
        .count()
    }

    /// Fails if the file never mentions the name, which is then probably misspelt.
    fn check_used(&self, name: &str) -> Result<(), ModelError> {
        let spelt = self.source.language.spelling(name);
        let stem = spelt.rsplit('.').next().and_then(|last| last.split(['[', '(']).next());
        if self.source.names().any(|known| Some(known) == stem) {
            return Ok(());
        }
        let suggestion = eaves_text::nearest(name, self.source.names()).to_string();
        Err(ModelError::UnusedName { name: name.into(), suggestion })
    }

    /// The parser's warnings, and one for each `-D` that the file does not use.
    pub fn warnings(&self) -> Vec<String> {
        let defines = self.settings.input.defines.iter();
        let unused = defines.filter_map(|it| Some(self.check_used(&it.name).err()?.to_string()));
        let all: IndexSet<String> = self.source.warnings().iter().cloned().chain(unused).collect();
        all.into_iter().collect()
    }

    /// Whether the compiler gets the value of a size by `-D` or `#define`.
    pub fn is_macro(&self, name: &str) -> bool {
        !self.source.declares(name) && !name.contains(['.', '['])
    }

    /// The assembly of the whole file. It is compiled at most once.
    pub(crate) fn listing(&self) -> Result<&str, CodeError> {
        let input = self.settings.input;
        let compile = || {
            let text = self.source.without_redefinitions(&input.text);
            let text = text.map_err(|redefined| CodeError::FixedSize { size: redefined.name })?;
            let macros = self
                .defines
                .iter()
                .filter(|it| self.is_macro(&it.name))
                .map(|Define { name, value }| format!("-D{name}={value}"));
            let directories = input
                .include_directories
                .iter()
                .chain(&self.settings.own_headers)
                .map(|directory| format!("-I{}", directory.display()));
            let arguments: Vec<String> = macros.chain(directories).collect();
            Ok(code::listing(&self.settings.toolchain, &input.file, text.as_deref(), &arguments)?)
        };
        self.listing.get_or_init(compile).as_deref().map_err(Clone::clone)
    }
}
