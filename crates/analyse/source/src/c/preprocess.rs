//! A C preprocessor that leaves integer macros unexpanded, so that sizes stay symbolic.
//!
//! One parse then serves every size, and the model can say at which size a layer condition breaks.
//! System headers are not read, but the constants of the standard ones are built in.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::macros::{Macro, Macros};
use super::tokens::{self, Token};
use super::{condition, literals, standard};
use crate::constant::Constant;
use crate::syntax::Name;
use crate::{Options, SourceError};

const MAX_INCLUDES: usize = 500;
const MAX_INCLUDE_DEPTH: usize = 32;
const MAX_INCLUDED_BYTES: usize = 8 << 20;

/// An `#if` whose `#endif` has not been reached.
struct Conditional {
    start: Token,
    is_active: bool,
    was_taken: bool,
}

pub struct Preprocessor<'a> {
    options: &'a Options<'a>,
    pub macros: Macros,
    /// The integer macros, which are not expanded.
    pub sizes: HashMap<Name, Constant>,
    /// The macros from the command line, which the file's own definitions do not replace.
    given: HashSet<Name>,
    /// The name tokens of the directives that tried to redefine or undefine those macros.
    pub overridden: Vec<Token>,
    pub warnings: Vec<String>,
    branches: Vec<Conditional>,
    read_once: HashSet<PathBuf>,
    includes: usize,
    included_bytes: usize,
    has_predefined_macros: bool,
}

impl<'a> Preprocessor<'a> {
    pub fn new(options: &'a Options<'a>) -> Self {
        let mut new = Self {
            options,
            macros: Macros::default(),
            sizes: HashMap::new(),
            given: HashSet::new(),
            overridden: Vec::new(),
            warnings: Vec::new(),
            branches: Vec::new(),
            read_once: HashSet::new(),
            includes: 0,
            included_bytes: 0,
            has_predefined_macros: false,
        };
        for (name, value) in options.defines {
            let line = tokens::lines(&"-D".into(), &format!("{name} {value}"), 1).concat();
            new.define(&line);
            // A negative number is not expanded either, because the name may be that of a variable.
            if let Some(size) = literals::signed_integer(value).filter(|_| value.starts_with('-')) {
                new.sizes.insert(name.as_str().into(), size);
                let body = Macro::new(line.get(1..).unwrap_or_default());
                new.macros
                    .defined
                    .insert(name.as_str().into(), Rc::new(Macro { size: Some(size), ..body }));
            }
            new.given.extend(line.first().map(|name| name.text.clone()));
        }
        new
    }

    pub fn is_active(&self) -> bool {
        self.branches.last().is_none_or(|branch| branch.is_active)
    }

    /// Preprocesses a C file and the files that it includes. A pragma becomes one token that starts
    /// with `#`.
    pub fn run(
        &mut self,
        file: &Name,
        text: &str,
        depth: usize,
    ) -> Result<Vec<Token>, SourceError> {
        let (mut done, mut unexpanded) = (Vec::new(), Vec::new());
        for line in tokens::lines(file, text, 1) {
            match &line[..] {
                [hash, name, rest @ ..]
                    if hash.is("#") && name.is("pragma") && self.is_active() =>
                {
                    if rest.first().is_some_and(|word| word.is("once")) {
                        self.read_once.extend(Path::new(&**file).canonicalize());
                    }
                    unexpanded.push(hash.with_text(&format!("#{}", tokens::spelling(rest))));
                }
                [hash, directive @ ..] if hash.is("#") => {
                    // An `#if` may occur inside a macro's arguments, so only these directives force
                    // expansion.
                    if directive
                        .first()
                        .is_some_and(|it| it.is("define") || it.is("undef") || it.is("include"))
                    {
                        done.extend(self.macros.expand(std::mem::take(&mut unexpanded))?);
                    }
                    if let Some((header, text)) = self.directive(directive, depth)? {
                        done.extend(self.run(&header, &text, depth + 1)?);
                    }
                }
                _ if self.is_active() => unexpanded.extend(line),
                _ => {}
            }
        }
        done.extend(self.macros.expand(unexpanded)?);
        Ok(done)
    }

    pub fn finish(&self) -> Result<(), SourceError> {
        self.branches
            .last()
            .map_or(Ok(()), |open| Err(SourceError::at(&open.start, "this #if has no #endif")))
    }

    /// Executes the directive that follows a `#`. For `#include`, it returns the file's name and
    /// text.
    pub fn directive(
        &mut self,
        line: &[Token],
        depth: usize,
    ) -> Result<Option<(Name, String)>, SourceError> {
        let Some((word, rest)) = line.split_first() else { return Ok(None) };
        match &*word.text {
            "if" | "ifdef" | "ifndef" => {
                let is_seen = self.is_active();
                let is_active = is_seen && self.evaluate_condition(word, rest)?;
                self.branches.push(Conditional {
                    start: word.clone(),
                    is_active,
                    was_taken: is_active || !is_seen,
                });
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                let stray = || SourceError::at(word, format!("#{} has no #if", word.text));
                let Conditional { start, was_taken, .. } = self.branches.pop().ok_or_else(stray)?;
                if !word.is("endif") {
                    let is_active =
                        !was_taken && (word.is("else") || self.evaluate_condition(word, rest)?);
                    self.branches.push(Conditional {
                        start,
                        is_active,
                        was_taken: was_taken || is_active,
                    });
                }
            }
            _ if !self.is_active() => {}
            "define" | "undef"
                if rest.first().is_some_and(|name| self.given.contains(&name.text)) =>
            {
                self.overridden.push(rest[0].clone())
            }
            "define" => self.define(rest),
            "undef" => _ = rest.first().map(|name| self.macros.defined.remove(&name.text)),
            "error" => {
                return Err(SourceError::at(word, format!("#error {}", tokens::spelling(rest))));
            }
            "include" => {
                let named = match rest.first().is_some_and(Token::is_identifier) {
                    true => tokens::spelling(&self.macros.expand(rest.to_vec())?),
                    false => tokens::spelling(rest),
                };
                return self.include(word, &named, depth);
            }
            _ => {}
        }
        Ok(None)
    }

    fn define(&mut self, line: &[Token]) {
        let Some((name, rest)) = line.split_first() else { return };
        let mut new = Macro::new(rest);
        // A name stands for only one size. A redefinition with another value is expanded as usual.
        new.size =
            new.size.filter(|&size| *self.sizes.entry(name.text.clone()).or_insert(size) == size);
        self.macros.defined.insert(name.text.clone(), Rc::new(new));
    }

    /// Defines a system macro, which is never a size and never replaces one of the user's.
    fn define_fixed(&mut self, line: &[Token]) {
        let Some((name, rest)) = line.split_first() else { return };
        let new = || Rc::new(Macro { size: None, ..Macro::new(rest) });
        self.macros.defined.entry(name.text.clone()).or_insert_with(new);
    }

    /// Asks the compiler, once, for predefined macros such as `_OPENMP` and `__AVX2__`.
    fn load_predefined_macros(&mut self) {
        self.has_predefined_macros = true;
        for line in tokens::lines(&"the compiler".into(), &(self.options.predefined)(), 1) {
            if line.get(2).is_some_and(|name| name.text.starts_with('_')) {
                self.define_fixed(&line[2..]);
            }
        }
    }

    fn evaluate_condition(&mut self, word: &Token, rest: &[Token]) -> Result<bool, SourceError> {
        let is_compilers = |name: &str| {
            (name.starts_with("__") || name == "_OPENMP")
                && name != "__cplusplus"
                && !name.trim_end_matches('_').ends_with("_H")
        };
        if !self.has_predefined_macros && rest.iter().any(|token| is_compilers(&token.text)) {
            self.load_predefined_macros();
        }
        self.macros.used.extend(rest.iter().map(|token| token.text.clone()));
        let is_defined = |name: Option<&Token>| {
            name.is_some_and(|name| self.macros.defined.contains_key(&name.text))
        };
        if word.text.ends_with("def") {
            return Ok(is_defined(rest.first()) != word.text.ends_with("ndef"));
        }
        let (mut plain, mut rest) = (Vec::new(), rest);
        while let Some(token) = rest.split_off_first() {
            if !token.is("defined") {
                plain.push(token.clone());
                continue;
            }
            let operand = rest.split_off(..=tokens::closing(rest).unwrap_or(0)).unwrap_or_default();
            plain.push(token.with_text(
                if is_defined(operand.iter().find(|it| it.is_identifier())) { "1" } else { "0" },
            ));
        }
        let expanded = self.macros.expand(plain)?;
        let value = condition::evaluate(&expanded, &|name| {
            self.macros.defined.get(name).and_then(|it| it.size)
        });
        Ok(value
            .ok_or_else(|| SourceError::at(word, "cannot evaluate this preprocessor condition"))?
            != 0)
    }

    /// Finds and reads an included file. `named` includes its quotes or angle brackets.
    pub fn include(
        &mut self,
        at: &Token,
        named: &str,
        depth: usize,
    ) -> Result<Option<(Name, String)>, SourceError> {
        let (is_own, name) = (!named.starts_with('<'), named.trim_matches(['"', '\'', '<', '>']));
        let beside = Path::new(&*at.file).parent().filter(|_| is_own);
        let directories =
            beside.into_iter().chain(self.options.include_directories.iter().map(PathBuf::as_path));
        let Some(path) =
            directories.map(|directory| directory.join(name)).find(|path| path.is_file())
        else {
            let known = standard::macros(name);
            for line in known.iter().flat_map(|text| tokens::lines(&at.file, text, at.line)) {
                self.define_fixed(&line);
            }
            if is_own && known.is_empty() {
                self.warnings.push(format!(
                    "{}:{}: {name} was not found and is left out; give its directory with -I",
                    at.file, at.line
                ));
            }
            return Ok(None);
        };
        if path.canonicalize().is_ok_and(|path| self.read_once.contains(&path)) {
            return Ok(None);
        }
        let text = eaves_text::read(&path).map_err(|cause| {
            SourceError::at(at, format!("cannot read {}: {cause}", path.display()))
        })?;
        self.includes += 1;
        self.included_bytes += text.len();
        if depth >= MAX_INCLUDE_DEPTH
            || self.includes > MAX_INCLUDES
            || self.included_bytes > MAX_INCLUDED_BYTES
        {
            let limits = format!(
                "the included files exceed a limit: {MAX_INCLUDE_DEPTH} deep, {MAX_INCLUDES} files or 8 MiB"
            );
            return Err(SourceError::at(at, limits));
        }
        Ok(Some((path.to_string_lossy().into(), text)))
    }
}
