//! Classifies each Fortran statement, and tracks program units and OpenMP regions.

use super::lines::{LexedStatement, parenthesised, split};
use super::reader::{Reader, Scope};
use super::statements::assignment;
use crate::syntax::{Field, Function, Statement, Type};

impl Reader {
    pub(super) fn scope(&mut self) -> &mut Scope {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    pub(super) fn statement(&mut self, lexed: &LexedStatement) {
        (self.line, self.last_line) = (lexed.line, lexed.last_line);
        if let Some(directive) = &lexed.directive {
            return self.directive(directive);
        }
        let tokens = match &lexed.tokens[..] {
            [_, colon, rest @ ..] if colon == ":" => rest,
            tokens => tokens,
        };
        let token = |index: usize| tokens.get(index).map_or("", String::as_str);
        let ended = token(0)
            .strip_prefix("end")
            .map(|joined| if joined.is_empty() { token(1) } else { joined });
        match ended {
            _ if assignment(tokens).is_some() && self.interfaces == 0 => self.action(tokens),
            Some("interface" | "enum") => self.interfaces = self.interfaces.saturating_sub(1),
            _ if matches!(token(0), "interface" | "abstract" | "enum") => self.interfaces += 1,
            _ if self.interfaces > 0 => {}
            Some("do" | "if" | "select" | "where" | "forall" | "associate" | "block")
                if token(2) != "data" =>
            {
                self.end_construct(lexed.last_line)
            }
            Some("file") => self.executable(tokens),
            Some(_) => self.end_scope(),
            None if token(0) == "contains" => {
                self.scope().is_host = true;
                self.scope().allocated.clear();
            }
            None => {
                let declared = self.begin_scope(tokens).or_else(|| self.specification(tokens));
                match declared {
                    Some(()) => self.note_special_arguments(tokens),
                    None => self.action(tokens),
                }
            }
        }
        self.directives.clear();
        self.end_labelled(lexed);
    }

    /// Checks whether a declaration passes a parameter by value or descriptor. In doubt, it applies
    /// to every parameter that it mentions.
    fn note_special_arguments(&mut self, tokens: &[String]) {
        let is_special = |pair: &[String]| {
            matches!(pair[0].as_str(), "value" | "pointer" | "allocatable" | "class" | "external")
                || pair[0] == ":" && matches!(pair[1].as_str(), "," | ")")
        };
        let scope = self.scope();
        scope.has_special_arguments |= tokens.windows(2).any(is_special)
            && tokens.iter().any(|token| scope.parameters.iter().any(|it| **it == **token));
    }

    fn directive(&mut self, directive: &str) {
        let tokens: Vec<&str> =
            directive.split([' ', '(', ',']).filter(|it| !it.is_empty()).collect();
        match tokens.get(1..).unwrap_or_default() {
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

    /// Takes the directives of the loop that starts here. A workshare region applies only to
    /// implied loops.
    pub(super) fn take_directives(&mut self, is_implied: bool) -> Vec<String> {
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

    fn begin_scope(&mut self, tokens: &[String]) -> Option<()> {
        let new = match &tokens.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["module" | "program", name]
            | ["submodule", .., name]
            | ["block", name @ "data", ..] => Scope {
                name: (*name).into(),
                is_module: tokens[0] != "program",
                ..Scope::default()
            },
            ["type", next, ..] if *next != "(" && *next != "is" => Scope {
                name: split(&tokens[1..], "::").pop()?.first()?.as_str().into(),
                is_type: true,
                ..Scope::default()
            },
            all => {
                let keyword = all
                    .iter()
                    .position(|token| matches!(*token, "subroutine" | "function"))
                    .filter(|_| !all.contains(&"::"))?;
                let name =
                    all.get(keyword + 1).filter(|name| name.starts_with(char::is_alphabetic))?;
                let listed = parenthesised(&tokens[keyword + 2..])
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

    pub(super) fn end_scope(&mut self) {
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
            self.unit.records.insert(
                name,
                declared
                    .into_iter()
                    .map(|it| Field { name: it.name, of_type: it.of_type })
                    .collect(),
            );
        } else {
            // Scalars go first, because a shape may use one that is declared after it.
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
        // A module's declarations stay visible, because later program units may use them.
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
