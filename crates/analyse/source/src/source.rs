//! A parsed source file, in which the problem sizes are still symbolic.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::c::literals;
use crate::c::preprocess::Preprocessor;
use crate::c::tokens::Token;
use crate::dialect::Dialect;
use crate::syntax::{self, ExprKind, Name, Statement, TranslationUnit};
use crate::{Language, Options, RedefinedMacro, Sizes, SourceError, c, fortran};

/// These limits bound the work: each function with a loop, and each of its callers, is interpreted
/// together with all the globals.
const MAX_FUNCTIONS: usize = 5000;
const MAX_GLOBALS: usize = 20_000;

/// A parsed C or Fortran file.
pub struct Source {
    pub language: Language,
    /// The `-D` definitions whose values are integers.
    pub given: Sizes,
    /// The directives that redefine a `-D` macro. A compiler would use the file's value instead.
    overridden: Vec<Token>,
    file: Name,
    pub(crate) unit: TranslationUnit,
    pub(crate) dialect: Dialect,
    /// The variables that any function modifies.
    pub(crate) changed: HashSet<Name>,
    /// The indices of each function's callers, by the callee's name.
    pub(crate) callers: HashMap<Name, Vec<usize>>,
    /// The index of the first function with each name and number of parameters.
    pub(crate) defined: HashMap<(Name, usize), usize>,
    /// Each function's call summary, built when the function is first needed as a caller.
    pub(crate) call_summaries: Vec<OnceCell<Vec<Statement>>>,
    declared: HashSet<Name>,
    mentioned: HashSet<Name>,
}

/// A handle to one function of a [`Source`].
#[derive(Debug, Clone, Copy)]
pub struct Function<'a> {
    /// The name, which is empty for statements outside any function, as in Kerncraft's kernel
    /// files.
    pub name: &'a str,
    pub file: &'a str,
    pub(crate) index: usize,
}

impl Source {
    /// Preprocesses and parses `text`. Included files are first searched for in the directory of
    /// `path`.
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
                "a source file may have at most {MAX_FUNCTIONS} functions and {MAX_GLOBALS} global names"
            );
            return Err(SourceError::new(&file, 1, problem));
        }
        let canonical = |name: &str| Name::from(language.spelling(name));
        unit.constants
            .extend(preprocessor.sizes.iter().map(|(name, &value)| (canonical(name), value)));
        unit.warnings.append(&mut preprocessor.warnings);

        let whole = |(name, value): &(String, String)| {
            Some((language.spelling(name), literals::signed_integer(value)?.bits))
        };
        let mut source = Self {
            language,
            given: options.defines.iter().filter_map(whole).collect(),
            overridden: preprocessor.overridden.clone(),
            file,
            call_summaries: vec![OnceCell::new(); unit.functions.len()],
            unit,
            dialect,
            changed: HashSet::new(),
            callers: HashMap::new(),
            defined: HashMap::new(),
            declared: HashSet::new(),
            mentioned: preprocessor.macros.used.iter().map(|name| canonical(name)).collect(),
        };
        source.index_names();
        Ok(source)
    }

    fn index_names(&mut self) {
        let members = self.unit.records.values().flatten().map(|field| &field.name);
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
                    ExprKind::Name(name) | ExprKind::Member(_, name) => {
                        _ = self.mentioned.insert(name.clone())
                    }
                    ExprKind::Call(name, _) => {
                        self.callers.entry(name.clone()).or_default().push(index)
                    }
                    _ => {}
                }
            });
        }
        self.callers.values_mut().for_each(Vec::dedup);
    }

    /// Returns `text` without the directives that would override the `-D` definitions in a
    /// compiler, or `None` if there are none. Fails if such a directive is in a header or spans
    /// several lines.
    pub fn without_redefinitions(&self, text: &str) -> Result<Option<String>, RedefinedMacro> {
        let mut lines: Vec<&str> = text.lines().collect();
        for name in &self.overridden {
            let is_whole = |line: &&mut &str| {
                line.trim_start().starts_with('#')
                    && !line.trim_end().ends_with('\\')
                    && line.matches("/*").count() == line.matches("*/").count()
            };
            let line = lines.get_mut(name.line as usize - 1).filter(|_| name.file == self.file);
            *line
                .filter(is_whole)
                .ok_or_else(|| RedefinedMacro { name: name.text.to_string() })? = "";
        }
        Ok((!self.overridden.is_empty()).then(|| lines.join("\n") + "\n"))
    }

    pub fn warnings(&self) -> &[String] {
        &self.unit.warnings
    }

    /// Whether a variable, parameter or member has this name. If so, a compiler must not get it as
    /// a macro.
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
}
