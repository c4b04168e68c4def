//! Parses Fortran declarations: types, kinds and shapes.

use std::rc::Rc;

use super::lines::{parenthesised, split};
use super::reader::{ImplicitRule, Reader};
use super::sections::from_template;
use crate::syntax::{Declaration, Expr, ExprKind, Statement, Type};
use crate::{Operator, Scalar};

/// The kind constants of the intrinsic modules, in bytes.
const KINDS: [(&str, u8); 18] = [
    ("real32", 4),
    ("real64", 8),
    ("c_float", 4),
    ("c_double", 8),
    ("c_float_complex", 4),
    ("c_double_complex", 8),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("c_int", 4),
    ("c_int8_t", 1),
    ("c_int16_t", 2),
    ("c_int32_t", 4),
    ("c_long", 8),
    ("c_long_long", 8),
    ("c_int64_t", 8),
    ("c_size_t", 8),
];

pub(super) fn element(of_type: &Type) -> &Type {
    match of_type {
        Type::Array { of, .. } => element(of),
        _ => of_type,
    }
}

fn with_element(of_type: &Type, new: &Type) -> Type {
    match of_type {
        Type::Array { of, lower, length } => Type::Array {
            of: with_element(of, new).into(),
            lower: lower.clone(),
            length: length.clone(),
        },
        _ => new.clone(),
    }
}

impl Reader {
    pub(super) fn type_of(&self, name: &str) -> Option<&Type> {
        self.scopes.iter().rev().find_map(|scope| {
            scope
                .allocated
                .get(name)
                .or_else(|| Some(&scope.declared[*scope.positions.get(name)?].of_type))
        })
    }

    /// Evaluates a kind expression. Kinds are sizes in bytes, as in the common compilers.
    pub(super) fn kind(&self, tokens: &[String]) -> Option<u8> {
        let tokens = split(tokens, "=").pop()?;
        let (first, within) =
            (tokens.first()?.as_str(), parenthesised(&tokens[1..]).map(|(within, _)| within));
        let digits = || split(within?, ",").first()?.last()?.parse::<u32>().ok();
        match (first, within) {
            ("selected_real_kind", _) => digits().map(|digits| {
                if digits <= 6 {
                    4
                } else if digits <= 15 {
                    8
                } else {
                    16
                }
            }),
            ("selected_int_kind", _) => digits().map(|digits| match digits {
                ..=2 => 1,
                3..=4 => 2,
                5..=9 => 4,
                10..=18 => 8,
                _ => 16,
            }),
            // The kind of a complex literal is that of its parts.
            ("kind", Some([open, part, ..])) if open == "(" => {
                self.kind(&from_template("kind $", &[std::slice::from_ref(part)]))
            }
            ("kind", Some([name])) if name.starts_with(char::is_alphabetic) => {
                let Type::Scalar(scalar) = element(self.type_of(name)?) else { return None };
                Some(scalar.part().bytes())
            }
            ("kind", Some([literal])) => match literal.split_once('_') {
                Some((_, kind)) => self.kind(&[kind.to_owned()]),
                None => literal.starts_with(|it: char| it.is_ascii_digit()).then(|| match literal
                    .contains('d')
                {
                    true => self.dialect.double,
                    false if literal.contains(['.', 'e']) => self.dialect.real,
                    false => self.dialect.integer,
                }),
            },
            _ if tokens.len() > 1 => None,
            _ => first
                .parse()
                .ok()
                .or(self.kinds.get(first).copied())
                .or(KINDS.iter().find(|(name, _)| *name == first).map(|&(_, bytes)| bytes)),
        }
    }

    /// Parses the type at the start of a statement, and returns it with the remaining tokens.
    pub(super) fn type_at<'a>(&self, tokens: &'a [String]) -> Option<(Type, &'a [String])> {
        let (first, rest) = tokens.split_first()?;
        let (selector, after) = match rest {
            [star, size, after @ ..] if star == "*" && size != "(" => {
                (Some(std::slice::from_ref(size)), after)
            }
            _ => parenthesised(rest).map_or((None, rest), |(within, after)| (Some(within), after)),
        };
        let sized = |make: &dyn Fn(u8) -> Type, usual: u8| match selector
            .map(|tokens| (self.kind(tokens), tokens))
        {
            None => make(usual),
            Some((Some(kind), _)) => make(kind),
            Some((None, tokens)) => {
                let kind = tokens.last().map_or("", String::as_str);
                Type::Unknown(format!("{first}({kind}), of a kind from another file: -D {kind}=8 would give its size in bytes").into())
            }
        };
        let integer = |bytes| match bytes {
            1 | 2 | 4 | 8 => Type::Scalar(Scalar::Integer(bytes)),
            _ => Type::Unknown(format!("{first}({bytes})").into()),
        };
        Some(match first.as_str() {
            "real" => (sized(&|kind| self.real_type(kind), self.dialect.real), after),
            "integer" | "logical" => (sized(&integer, self.dialect.integer), after),
            "doubleprecision" => (self.real_type(self.dialect.double), rest),
            "double" if rest.first()? == "precision" => {
                (self.real_type(self.dialect.double), &rest[1..])
            }
            "doublecomplex" => (self.complex_type(self.dialect.double), rest),
            "double" => (self.complex_type(self.dialect.double), &rest[1..]),
            "complex" => {
                // The 16 in `complex*16` is the size of both parts together.
                let parts = if rest.first().is_some_and(|it| it == "*") { 2 } else { 1 };
                (sized(&|size| self.complex_type(size / parts), self.dialect.real), after)
            }
            "character" => (Type::Unknown(first.as_str().into()), after),
            "type" | "class" => (Type::Record(selector?.first()?.as_str().into()), after),
            _ => return None,
        })
    }

    fn real_type(&self, kind: u8) -> Type {
        match self.dialect.promote(kind) {
            bytes @ (4 | 8) => Type::Scalar(Scalar::Real(bytes)),
            bytes => Type::Unknown(format!("real({bytes})").into()),
        }
    }

    fn complex_type(&self, kind: u8) -> Type {
        match self.real_type(kind) {
            Type::Scalar(part) => Type::Scalar(Scalar::Complex(part.bytes())),
            _ => Type::Unknown(format!("complex({})", self.dialect.promote(kind)).into()),
        }
    }

    fn shaped(&self, element: Type, dimensions: &[String]) -> Type {
        split(dimensions, ",").into_iter().take(15).fold(element, |of, dimension| {
            let bound = |tokens: &[String]| {
                (!tokens.is_empty() && tokens != ["*"]).then(|| self.expression(tokens))
            };
            let one = self.node(ExprKind::Integer(1));
            let (lower, length) = match split(dimension, ":")[..] {
                [lower, upper] => {
                    let lower = bound(lower).unwrap_or(one.clone());
                    let span = bound(upper)
                        .map(|upper| Expr::binary(Operator::Subtract, upper, lower.clone()));
                    (lower, span.map(|span| Expr::binary(Operator::Add, span, one)))
                }
                _ => (one, bound(dimension)),
            };
            Type::Array { of: of.into(), lower: Some(lower.into()), length: length.map(Rc::new) }
        })
    }

    /// The declaration of a name in this scope. A missing one is created by the implicit typing
    /// rules.
    pub(super) fn entry(&mut self, name: &str) -> &mut Declaration {
        let line = self.line;
        let implicit = self.implicit_type(name);
        let scope = self.scope();
        if !scope.positions.contains_key(name) {
            scope.declare(Declaration { name: name.into(), of_type: implicit, value: None, line });
        }
        &mut scope.declared[scope.positions[name]]
    }

    fn implicit_type(&self, name: &str) -> Type {
        let first = name.chars().next().unwrap_or('a');
        let mut rules = self.scopes.iter().rev().flat_map(|scope| &scope.implicit);
        let default = match first {
            'i'..='n' => Type::Scalar(Scalar::Integer(self.dialect.integer)),
            _ => self.real_type(self.dialect.real),
        };
        rules
            .find(|rule| rule.letters.contains(&first))
            .map_or(default, |rule| rule.of_type.clone())
    }

    /// Records a specification statement. Returns `None` if the statement is not one.
    pub(super) fn specification(&mut self, tokens: &[String]) -> Option<()> {
        let (first, rest) = tokens.split_first()?;
        match first.as_str() {
            "implicit" => split(rest, ",").into_iter().for_each(|rule| _ = self.implicit(rule)),
            "parameter" => {
                let (constants, _) = parenthesised(rest)?;
                self.entities(None, None, constants, true)
            }
            "dimension" | "allocatable" | "pointer" | "target" => {
                self.entities(None, None, split(rest, "::").pop()?, false)
            }
            "common" => split(rest, "/")
                .into_iter()
                .step_by(2)
                .for_each(|names| self.entities(None, None, names, false)),
            "use" => {
                for renamed in split(split(rest, ":").pop()?, ",") {
                    if let [new, arrow, old] = renamed
                        && arrow == "=>"
                    {
                        let kind = self.kind(std::slice::from_ref(old));
                        self.kinds.extend(kind.map(|kind| (new.clone(), kind)));
                    }
                }
            }
            "save" | "external" | "intrinsic" | "data" | "equivalence" | "namelist" | "public"
            | "private" | "format" | "import" | "procedure" | "sequence" | "intent"
            | "optional" => {}
            _ => {
                let (of_type, rest) = self.type_at(tokens)?;
                let (attributes, names) = match split(rest, "::")[..] {
                    [attributes, names] => (split(attributes, ","), names),
                    _ => (Vec::new(), rest),
                };
                let attribute = |name: &str| {
                    attributes.iter().find(|it| it.first().is_some_and(|first| first == name))
                };
                let dimensions = attribute("dimension")
                    .and_then(|it| parenthesised(&it[1..]))
                    .map(|(within, _)| within);
                self.entities(Some(&of_type), dimensions, names, attribute("parameter").is_some());
                if attribute("contiguous").or(attribute("allocatable")).is_none() {
                    for entity in split(names, ",").into_iter().filter(|it| !it.is_empty()) {
                        let own = parenthesised(&entity[1..]).map(|(within, _)| within);
                        if own
                            .or(dimensions)
                            .is_some_and(|it| it.last().is_some_and(|it| it == ":"))
                        {
                            self.unit.maybe_strided.insert(entity[0].as_str().into());
                        }
                    }
                }
            }
        }
        Some(())
    }

    /// Records an implicit typing rule such as `real*8 (a-h, o-z)`.
    fn implicit(&mut self, rule: &[String]) -> Option<()> {
        let start = rule.iter().rposition(|token| token == "(")?;
        let (of_type, _) = self.type_at(&rule[..start])?;
        let (ranges, _) = parenthesised(&rule[start..])?;
        for letters in split(ranges, ",") {
            let letters = letters.first()?.chars().next()?..=letters.last()?.chars().next()?;
            self.scope().implicit.push(ImplicitRule { letters, of_type: of_type.clone() });
        }
        Some(())
    }

    fn entities(
        &mut self,
        of_type: Option<&Type>,
        dimensions: Option<&[String]>,
        names: &[String],
        is_constant: bool,
    ) {
        for entity in split(names, ",") {
            let sides = split(entity, "=");
            let Some((name, rest)) = sides[0].split_first() else { continue };
            let earlier = self.entry(name).of_type.clone();
            let new = of_type.unwrap_or(element(&earlier));
            self.entry(name).of_type =
                match parenthesised(rest).map(|(within, _)| within).or(dimensions) {
                    Some(dimensions) => self.shaped(new.clone(), dimensions),
                    None => with_element(&earlier, new),
                };
            if let Some(value) = sides.get(1) {
                let kind = self.kind(value).filter(|_| is_constant);
                self.kinds.extend(kind.map(|kind| (name.clone(), kind)));
                self.entry(name).value = Some(self.expression(value));
            }
        }
    }

    /// Treats an `allocate` as a new declaration of its arrays, now with their shapes.
    pub(super) fn allocation(&mut self, list: &[String]) -> Vec<Statement> {
        let declare = |part: &[String]| {
            let (name, rest) = part.split_first()?;
            let (dimensions, []) = parenthesised(rest)? else { return None };
            let of_type = self.shaped(element(self.type_of(name)?).clone(), dimensions);
            Some(Declaration { name: name.as_str().into(), of_type, value: None, line: self.line })
        };
        let declared: Vec<_> = split(list, ",").into_iter().filter_map(declare).collect();
        self.scope()
            .allocated
            .extend(declared.iter().map(|it| (it.name.clone(), it.of_type.clone())));
        declared.into_iter().map(Statement::Declare).collect()
    }
}
