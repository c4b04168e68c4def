//! Reads Fortran, in free or fixed form, as [`crate::syntax`]. It goes statement by statement, so
//! one that it does not know costs only the loop that it stands in.

mod aliases;
mod declarations;
mod expressions;
mod implied;
mod lines;
mod sections;
mod statements;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use self::lines::{Lines, Sentence, parenthesised, split};
use self::statements::{Open, assignment};
use crate::c::preprocess::Preprocessor;
use crate::dialect::Dialect;
use crate::syntax::{Declaration, Function, MAX_NESTING, Name, Statement, Type, Unit};
use crate::{Language, SourceError};

/// Of the pointer assignments and associations in force in one scope, and of its implicit rules.
const MAX_RULES: usize = 2000;

/// A module, program, procedure or derived type.
#[derive(Default)]
struct Scope {
    name: Name,
    is_type: bool,
    parameters: Vec<Name>,
    /// Whether one of them is passed by value or through a descriptor.
    has_special_arguments: bool,
    declared: Vec<Declaration>,
    /// Where each name first stands in `declared`.
    positions: HashMap<Name, usize>,
    /// How many of the unit's globals it has taken over.
    globals_seen: usize,
    /// The shapes that `allocate` has given so far.
    allocated: HashMap<Name, Type>,
    implicit: Vec<(RangeInclusive<char>, Type)>,
    /// Names, with the words that they stand for at present.
    aliases: Vec<(String, Vec<String>)>,
    body: Vec<Statement>,
    /// Whether it contains procedures, which see its variables.
    is_host: bool,
    is_module: bool,
}

impl Scope {
    fn declare(&mut self, declaration: Declaration) {
        self.positions.entry(declaration.name.clone()).or_insert(self.declared.len());
        self.declared.push(declaration);
    }
}

struct Reader {
    unit: Unit,
    file: Name,
    /// Never empty. The first stands for a main program that has no `program` statement.
    scopes: Vec<Scope>,
    open: Vec<Open>,
    kinds: HashMap<String, u8>,
    dialect: Dialect,
    directives: Vec<String>,
    /// The directives of the OpenMP parallel and workshare regions around.
    regions: Vec<String>,
    /// How many interface blocks are open.
    interfaces: usize,
    is_too_deep: bool,
    /// Of the present statement.
    line: u32,
    last_line: u32,
}

pub fn read(
    file: &Name,
    text: &str,
    language: Language,
    dialect: &Dialect,
    preprocessor: &mut Preprocessor,
) -> Result<Unit, SourceError> {
    let mut lines = Lines {
        preprocessor,
        is_fixed: language == Language::FixedFormFortran,
        sentences: Vec::new(),
    };
    lines.read(file, text, 0)?;
    let kinds = lines
        .preprocessor
        .sizes
        .iter()
        .filter_map(|(name, value)| Some((name.to_lowercase(), value.bits.try_into().ok()?)));
    let mut reader = Reader {
        unit: Unit::default(),
        file: file.clone(),
        scopes: vec![Scope::default()],
        open: Vec::new(),
        kinds: kinds.collect(),
        dialect: dialect.clone(),
        directives: Vec::new(),
        regions: Vec::new(),
        interfaces: 0,
        is_too_deep: false,
        line: 1,
        last_line: 1,
    };
    for sentence in &lines.sentences {
        reader.sentence(sentence);
        if reader.scope().aliases.len().max(reader.scope().implicit.len()) > MAX_RULES {
            let problem = format!(
                "a procedure may have {MAX_RULES} pointer assignments, or implicit rules, at most"
            );
            return Err(SourceError::new(file, sentence.line, problem));
        }
        if reader.is_too_deep || reader.scopes.len() > MAX_NESTING / 4 {
            return Err(SourceError::new(
                file,
                sentence.line,
                format!("constructs nest more than {} deep", MAX_NESTING / 4),
            ));
        }
    }
    for _ in 0..reader.scopes.len() {
        reader.end_scope();
    }
    Ok(reader.unit)
}

impl Reader {
    fn scope(&mut self) -> &mut Scope {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    fn sentence(&mut self, sentence: &Sentence) {
        (self.line, self.last_line) = (sentence.line, sentence.last_line);
        if let Some(directive) = &sentence.directive {
            return self.directive(directive);
        }
        let words = match &sentence.words[..] {
            [_, colon, rest @ ..] if colon == ":" => rest,
            words => words,
        };
        let word = |index: usize| words.get(index).map_or("", String::as_str);
        let ended = word(0)
            .strip_prefix("end")
            .map(|joined| if joined.is_empty() { word(1) } else { joined });
        match ended {
            _ if assignment(words).is_some() && self.interfaces == 0 => self.action(words),
            Some("interface" | "enum") => self.interfaces = self.interfaces.saturating_sub(1),
            _ if matches!(word(0), "interface" | "abstract" | "enum") => self.interfaces += 1,
            _ if self.interfaces > 0 => {}
            Some("do" | "if" | "select" | "where" | "forall" | "associate" | "block")
                if word(2) != "data" =>
            {
                self.end_construct(sentence.last_line)
            }
            Some("file") => self.executable(words),
            Some(_) => self.end_scope(),
            None if word(0) == "contains" => {
                self.scope().is_host = true;
                self.scope().allocated.clear();
            }
            None => {
                let declared = self.begin_scope(words).or_else(|| self.specification(words));
                match declared {
                    Some(()) => self.note_special_arguments(words),
                    None => self.action(words),
                }
            }
        }
        self.directives.clear();
        self.end_labelled(sentence);
    }

    /// For a declaration. In doubt, it is taken to be about the arguments that it mentions.
    fn note_special_arguments(&mut self, words: &[String]) {
        let is_special = |pair: &[String]| {
            matches!(pair[0].as_str(), "value" | "pointer" | "allocatable" | "class" | "external")
                || pair[0] == ":" && matches!(pair[1].as_str(), "," | ")")
        };
        let scope = self.scope();
        scope.has_special_arguments |= words.windows(2).any(is_special)
            && words.iter().any(|word| scope.parameters.iter().any(|it| **it == **word));
    }

    fn directive(&mut self, directive: &str) {
        let words: Vec<&str> =
            directive.split([' ', '(', ',']).filter(|it| !it.is_empty()).collect();
        match words.get(1..).unwrap_or_default() {
            ["end", "parallel" | "workshare", rest @ ..] if !rest.contains(&"do") => {
                _ = self.regions.pop()
            }
            [first, ..] if first.starts_with("end") => {}
            ["parallel" | "workshare", rest @ ..] if !rest.contains(&"do") => {
                self.regions.push(directive.to_owned())
            }
            _ => self.directives.push(directive.to_owned()),
        }
    }

    /// Those for the loop that starts here. Only an implied one is split by a workshare region.
    fn take_directives(&mut self, is_implied: bool) -> Vec<String> {
        let mut own = std::mem::take(&mut self.directives);
        let is_workshare = |it: &String| it.contains("workshare");
        if !own.is_empty() || is_implied && self.regions.iter().any(is_workshare) {
            own.extend(
                self.regions
                    .iter()
                    .rev()
                    .take(2)
                    .filter(|it| is_implied || !is_workshare(it))
                    .cloned(),
            );
        }
        own
    }

    fn begin_scope(&mut self, words: &[String]) -> Option<()> {
        let new = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["module" | "program", name]
            | ["submodule", .., name]
            | ["block", name @ "data", ..] => {
                Scope { name: (*name).into(), is_module: words[0] != "program", ..Scope::default() }
            }
            ["type", next, ..] if *next != "(" && *next != "is" => Scope {
                name: split(&words[1..], "::").pop()?.first()?.as_str().into(),
                is_type: true,
                ..Scope::default()
            },
            all => {
                let keyword = all
                    .iter()
                    .position(|word| matches!(*word, "subroutine" | "function"))
                    .filter(|_| !all.contains(&"::"))?;
                let name =
                    all.get(keyword + 1).filter(|name| name.starts_with(char::is_alphabetic))?;
                let listed = parenthesised(&words[keyword + 2..])
                    .map_or(Vec::new(), |(within, _)| split(within, ","));
                let parameters = listed
                    .into_iter()
                    .filter_map(|part| Some(part.first()?.as_str().into()))
                    .collect();
                Scope { name: (*name).into(), parameters, ..Scope::default() }
            }
        };
        self.scopes.push(new);
        Some(())
    }

    fn end_scope(&mut self) {
        while !self.open.is_empty() && !self.scope().is_type {
            self.end_construct(self.line);
        }
        for parameter in self.scope().parameters.clone() {
            self.entry(&parameter);
        }
        let has_plain_arguments = !self.scope().has_special_arguments;
        let Scope { name, is_type, parameters, mut declared, body, is_host, is_module, .. } =
            std::mem::take(self.scope());
        if is_type {
            self.unit
                .records
                .insert(name, declared.into_iter().map(|it| (it.name, it.of_type)).collect());
        } else {
            // A shape may use a number that is declared after it.
            declared.sort_by_key(|it| !matches!(it.of_type, Type::Scalar(_)));
            if is_host || is_module {
                self.unit.globals.extend(declared.iter().cloned());
            }
            let body = declared.into_iter().map(Statement::Declare).chain(body).collect();
            let name = if name.is_empty() { "main".into() } else { name };
            self.unit.functions.push(Function {
                name,
                file: self.file.clone(),
                parameters,
                has_plain_arguments,
                body,
            });
        }
        // A module stays, since what follows may use it.
        if self.scopes.len() > 1 {
            self.scopes.pop();
        }
        if is_module {
            let (outermost, globals) = (&mut self.scopes[0], &self.unit.globals);
            let seen = std::mem::replace(&mut outermost.globals_seen, globals.len());
            globals[seen..].iter().for_each(|global| outermost.declare(global.clone()));
        }
    }
}
