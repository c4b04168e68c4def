//! A source file that has been read, with its sizes still open.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::c::literals;
use crate::c::preprocess::Preprocessor;
use crate::c::tokens::Token;
use crate::dialect::Dialect;
use crate::syntax::{self, Form, Name, Statement, Unit};
use crate::{Found, c, fortran, lower};

/// Each function with a loop is run through with all the globals, and so are its callers.
const MAX_FUNCTIONS: usize = 5000;
const MAX_GLOBALS: usize = 20_000;

/// Values for macros, variables, parameters and members, by name.
pub type Sizes = BTreeMap<String, i64>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Fortran,
    FixedFormFortran,
}

pub struct Options<'a> {
    /// Names and values, as for a compiler's `-D`.
    pub defines: &'a [(String, String)],
    pub include_directories: &'a [PathBuf],
    /// The compiler's, some of which change what types mean.
    pub flags: &'a [String],
    /// The compiler's own macros as `#define` lines. It is called only if a condition asks for one.
    pub predefined: &'a dyn Fn() -> String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct SourceError {
    pub file: String,
    pub line: u32,
    pub problem: String,
}

pub struct Source {
    pub language: Language,
    /// The whole numbers among the defines.
    pub given: Sizes,
    /// Where the file sets a define too. A compiler would take the file's value.
    overridden: Vec<Token>,
    file: Name,
    pub(crate) unit: Unit,
    pub(crate) dialect: Dialect,
    /// The variables that some function changes.
    pub(crate) changed: HashSet<Name>,
    /// By the name of a function, the indices of those that call it.
    pub(crate) callers: HashMap<Name, Vec<usize>>,
    /// By name and number of parameters, the index of the first such function.
    pub(crate) defined: HashMap<(Name, usize), usize>,
    /// For each function, once it has been needed as a caller.
    pub(crate) outlines: Vec<OnceCell<Vec<Statement>>>,
    declared: HashSet<Name>,
    mentioned: HashSet<Name>,
}

#[derive(Debug, Clone, Copy)]
pub struct Function<'a> {
    /// Empty for statements outside any function, as in Kerncraft's kernel files.
    pub name: &'a str,
    pub file: &'a str,
    pub(crate) index: usize,
}

impl SourceError {
    pub(crate) fn new(file: &str, line: u32, problem: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line, problem: problem.into().chars().take(300).collect() }
    }

    pub(crate) fn at(token: &Token, problem: impl Into<String>) -> Self {
        Self::new(&token.file, token.line, problem)
    }
}

impl Language {
    /// By the ending, as compilers do. Anything else is C.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "f" | "for" | "ftn" | "f77" | "fpp" => Self::FixedFormFortran,
            "f90" | "f95" | "f03" | "f08" | "f18" => Self::Fortran,
            _ => Self::C,
        }
    }

    /// A name as the reader keeps it.
    pub fn spelling(self, name: &str) -> String {
        if self == Self::C { name.to_owned() } else { name.to_lowercase() }
    }
}

impl Source {
    /// Includes are looked for beside `path`.
    pub fn parse(path: &Path, text: &str, options: &Options) -> Result<Self, SourceError> {
        let (language, file) = (Language::of(path), Name::from(path.to_string_lossy()));
        let (mut preprocessor, dialect) = (Preprocessor::new(options), Dialect::of(options.flags));
        let mut unit = match language {
            Language::C => c::read(&file, text, &dialect, &mut preprocessor)?,
            _ => fortran::read(
                &file,
                text,
                dialect.form.unwrap_or(language),
                &dialect,
                &mut preprocessor,
            )?,
        };
        preprocessor.finish()?;
        if unit.functions.len() > MAX_FUNCTIONS || unit.globals.len() > MAX_GLOBALS {
            let problem = format!(
                "a source may have {MAX_FUNCTIONS} functions and {MAX_GLOBALS} global names at most"
            );
            return Err(SourceError::new(&file, 1, problem));
        }
        let spelt = |name: &str| Name::from(language.spelling(name));
        unit.constants.extend(preprocessor.sizes.iter().map(|(name, &value)| (spelt(name), value)));
        unit.warnings.append(&mut preprocessor.warnings);

        let whole = |(name, value): &(String, String)| {
            Some((language.spelling(name), literals::signed_integer(value)?.bits))
        };
        let mut source = Self {
            language,
            given: options.defines.iter().filter_map(whole).collect(),
            overridden: preprocessor.overridden.clone(),
            file,
            outlines: vec![OnceCell::new(); unit.functions.len()],
            unit,
            dialect,
            changed: HashSet::new(),
            callers: HashMap::new(),
            defined: HashMap::new(),
            declared: HashSet::new(),
            mentioned: preprocessor.macros.used.iter().map(|name| spelt(name)).collect(),
        };
        source.survey();
        Ok(source)
    }

    fn survey(&mut self) {
        let members = self.unit.records.values().flatten().map(|(name, _)| name);
        self.declared.extend(self.unit.globals.iter().map(|it| &it.name).chain(members).cloned());
        for (index, function) in self.unit.functions.iter().enumerate() {
            self.defined.entry((function.name.clone(), function.parameters.len())).or_insert(index);
            syntax::visit_statements(&function.body, &mut |statement| {
                if let Statement::Declare(declared) = statement {
                    self.declared.insert(declared.name.clone());
                }
            });
            syntax::visit_expressions(&function.body, &mut |expr| {
                self.changed.extend(expr.changed_name().cloned());
                match &expr.form {
                    Form::Name(name) | Form::Member(_, name) => {
                        _ = self.mentioned.insert(name.clone())
                    }
                    Form::Call(name, _) => {
                        self.callers.entry(name.clone()).or_default().push(index)
                    }
                    _ => {}
                }
            });
        }
        self.callers.values_mut().for_each(Vec::dedup);
    }

    /// Its text without the directives that would make a compiler ignore the defines, or `None` if
    /// it has none. Fails with the name of a define that a header sets, or a continued line.
    pub fn obeying_defines(&self, text: &str) -> Result<Option<String>, &str> {
        let mut lines: Vec<&str> = text.lines().collect();
        for name in &self.overridden {
            let is_whole = |line: &&mut &str| {
                line.trim_start().starts_with('#')
                    && !line.trim_end().ends_with('\\')
                    && line.matches("/*").count() == line.matches("*/").count()
            };
            let line = lines.get_mut(name.line as usize - 1).filter(|_| name.file == self.file);
            *line.filter(is_whole).ok_or(&*name.text)? = "";
        }
        Ok((!self.overridden.is_empty()).then(|| lines.join("\n") + "\n"))
    }

    pub fn warnings(&self) -> &[String] {
        &self.unit.warnings
    }

    /// Whether a variable, parameter or member has this name, so that a compiler must not get it as a macro.
    pub fn declares(&self, name: &str) -> bool {
        self.declared.contains(self.language.spelling(name).as_str())
    }

    /// Every name that the code uses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.mentioned.iter().chain(&self.declared).map(|name| &**name)
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let functions = self.unit.functions.iter().enumerate();
        functions.map(|(index, it)| Function { name: &it.name, file: &it.file, index })
    }

    /// One for each innermost loop, in the order of the text. `sizes` stands in for [`Self::given`].
    pub fn nests(&self, function: Function, sizes: &Sizes) -> Vec<Found> {
        lower::nests(self, function.index, None, sizes, None)
    }

    /// One of [`Self::nests`], for less work.
    pub fn nest(&self, function: Function, position: usize, sizes: &Sizes) -> Option<Found> {
        lower::nests(self, function.index, None, sizes, Some(position)).pop()
    }
}
