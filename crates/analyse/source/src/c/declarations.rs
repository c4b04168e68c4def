//! Converts C types and declarations to the shared syntax tree.

use std::ops::RangeInclusive;
use std::rc::Rc;

use tree_sitter::Node;

use super::reader::{Reader, Typedef, children};
use crate::constant::Constant;
use crate::syntax::{Declaration, Expr, ExprKind, Field, MAX_NESTING, Name, Type};
use crate::{Operator, Scalar};

/// The maximum length of a chain of typedefs.
const MAX_TYPEDEF_CHAIN: usize = 32;

struct Declarator {
    name: Option<Name>,
    of_type: Type,
    /// Whether the last array dimension has `restrict`, as in `double a[restrict]`.
    is_restrict: bool,
}

/// Resolves the types of the language and of its standard headers, as on Linux.
fn built_in(spelling: &str, long_bytes: u8) -> Option<Scalar> {
    let words: Vec<&str> = spelling
        .split(' ')
        .filter(|word| !matches!(*word, "signed" | "unsigned" | "int"))
        .collect();
    let fixed = |name: &str| {
        let width = name.trim_start_matches('u').strip_prefix("int")?.strip_suffix("_t")?;
        let bits = width.trim_start_matches("_least").parse::<u8>().ok();
        Some(bits.filter(|bits| matches!(bits, 8 | 16 | 32 | 64))? / 8)
    };
    let bytes = match words[..] {
        ["double" | "double_t" | "_Float64"] => return Some(Scalar::Real(8)),
        ["float" | "float_t" | "_Float32"] => return Some(Scalar::Real(4)),
        ["char" | "bool" | "_Bool"] => 1,
        ["short" | "ushort"] => 2,
        [] | ["uint"] => 4,
        ["long", "long"] | ["intmax_t" | "uintmax_t"] => 8,
        ["long" | "ulong" | "size_t" | "ssize_t" | "off_t"] => long_bytes,
        ["ptrdiff_t" | "intptr_t" | "uintptr_t"] => long_bytes,
        [name] => fixed(name)?,
        _ => return None,
    };
    let is_unsigned = spelling.split(' ').any(|word| word.starts_with('u') || word == "size_t");
    Some(if is_unsigned { Scalar::Unsigned(bytes) } else { Scalar::Integer(bytes) })
}

/// Whether any offset lies in `span`. `offsets` must be sorted.
fn has_any(offsets: &[usize], span: RangeInclusive<usize>) -> bool {
    offsets.get(offsets.partition_point(|at| at < span.start())).is_some_and(|at| at <= span.end())
}

fn declarators(node: Node) -> Vec<Node> {
    node.children_by_field_name("declarator", &mut node.walk()).collect()
}

impl Reader<'_> {
    pub(super) fn named_type(&self, name: &str) -> Option<Type> {
        let Some(Typedef { of_type, chain }) = self.type_names.get(name) else {
            return built_in(name, self.dialect.long_bytes).map(Type::Scalar);
        };
        if matches!(of_type, Type::Pointer { .. } | Type::Array { .. }) {
            self.typedef_chain.set(self.typedef_chain.get().max(*chain));
        }
        Some(of_type.clone())
    }

    pub(super) fn specifier(&mut self, node: Node) -> Type {
        let spelling = self.text(node);
        let known = match node.kind() {
            "struct_specifier" => self.with_nesting_limit(|it| it.record(node)),
            "union_specifier" => Some(Type::Unknown("a union".into())),
            "enum_specifier" => {
                self.enumerators(node);
                Some(match self.dialect.has_short_enums {
                    true => Type::Unknown("an enum, whose size -fshort-enums changes".into()),
                    false => Type::Scalar(Scalar::INT),
                })
            }
            _ => self.named_type(spelling),
        };
        known.unwrap_or_else(|| Type::Unknown(spelling.chars().take(40).collect::<String>().into()))
    }

    /// Declares each enumerator as a global that is never modified.
    fn enumerators(&mut self, node: Node) {
        let mut next = Expr::new(ExprKind::Integer(0), self.line(node));
        for enumerator in node.child_by_field_name("body").map(children).unwrap_or_default() {
            let Some(name) = enumerator.child_by_field_name("name") else { continue };
            let (name, line) = (Name::from(self.text(name)), self.line(name));
            let given = enumerator.child_by_field_name("value").map(|it| self.expression(it));
            let value = given.unwrap_or(next);
            if let ExprKind::Integer(literal) = value.form {
                self.unit.constants.insert(name.clone(), Constant::signed(literal));
            }
            let [own, one] =
                [ExprKind::Name(name.clone()), ExprKind::Integer(1)].map(|it| Expr::new(it, line));
            next = Expr::binary(Operator::Add, own, one);
            // Compilers give an enumerator that is too large for an `int` an unsigned type.
            let scalar = match value.form {
                ExprKind::Integer(0x1_0000_0000..) => Scalar::Unsigned(8),
                ExprKind::Integer(0x8000_0000..) => Scalar::Unsigned(4),
                ExprKind::Cast(Type::Scalar(scalar), _)
                    if scalar.bytes() >= 4 && !scalar.is_floating() =>
                {
                    scalar
                }
                _ => Scalar::INT,
            };
            let (of_type, value) = (Type::Scalar(scalar), Some(value));
            self.unit.globals.push(Declaration { name, of_type, value, line });
        }
    }

    fn record(&mut self, node: Node) -> Type {
        let tag = node.child_by_field_name("name").map(|name| self.text(name).to_owned());
        let name: Name =
            format!("struct {}", tag.unwrap_or_else(|| format!("at {}", node.start_byte()))).into();
        if let Some(body) = node.child_by_field_name("body") {
            let unknown =
                |what: &str| Field { name: Name::from(""), of_type: Type::Unknown(what.into()) };
            let mut fields = Vec::new();
            for field in children(body) {
                let declared = self.declarations(field);
                if declared.is_empty()
                    || children(field).iter().any(|it| it.kind() == "bitfield_clause")
                {
                    fields.push(unknown("a struct with a bit-field or an unnamed member"));
                }
                fields.extend(
                    declared.into_iter().map(|it| Field { name: it.name, of_type: it.of_type }),
                );
            }
            let span = node.start_byte()..=node.end_byte() + 1;
            let is_packed = self.source.packed_from.is_some_and(|from| from <= node.start_byte());
            if is_packed || has_any(&self.source.realigned, span) {
                fields.insert(0, unknown("a packed or aligned struct"));
            }
            self.unit.records.insert(name.clone(), fields);
        }
        Type::Record(name)
    }

    fn base_type(&mut self, node: Node) -> Type {
        // An attribute at the end of a parameter or a cast is recorded at the offset of the next
        // token.
        let end = node.end_byte() + usize::from(!self.text(node).ends_with(';'));
        let has_members = node
            .child_by_field_name("type")
            .is_some_and(|it| it.child_by_field_name("body").is_some());
        let is_vector = has_any(&self.source.retyped, node.start_byte()..=end);
        match node.child_by_field_name("type") {
            _ if is_vector && !has_members => {
                Type::Unknown("a vector, or has a `mode` attribute".into())
            }
            Some(specifier) => {
                let span = specifier.start_byte()..=specifier.end_byte();
                let is_complex = !has_members && has_any(&self.source.complex, span);
                match self.specifier(specifier) {
                    Type::Scalar(Scalar::Real(bytes)) if is_complex => {
                        Type::Scalar(Scalar::Complex(bytes))
                    }
                    _ if is_complex => {
                        Type::Unknown(format!("complex {}", self.text(specifier)).into())
                    }
                    plain => plain,
                }
            }
            None => Type::Unknown("in a declaration that cannot be parsed".into()),
        }
    }

    fn is_restrict(&self, node: Node) -> bool {
        children(node)
            .iter()
            .any(|&it| it.kind() == "type_qualifier" && self.text(it) == "restrict")
    }

    /// Applies a declarator to its base type, from the outside in.
    fn declarator(&mut self, mut of_type: Type, mut node: Option<Node>) -> Declarator {
        let mut is_restrict = false;
        for _ in 0..MAX_NESTING {
            let Some(current) = node else {
                return Declarator { name: None, of_type, is_restrict };
            };
            node = current.child_by_field_name("declarator");
            match current.kind().trim_start_matches("abstract_") {
                "pointer_declarator" => {
                    of_type =
                        Type::Pointer { to: of_type.into(), may_alias: !self.is_restrict(current) }
                }
                "array_declarator" => {
                    let size = current.child_by_field_name("size").filter(Node::is_named);
                    let length = size.map(|size| Rc::new(self.expression(size)));
                    (of_type, is_restrict) = (
                        Type::Array { of: of_type.into(), lower: None, length },
                        self.is_restrict(current),
                    );
                }
                "function_declarator" => of_type = Type::Unknown("a function".into()),
                "init_declarator" => {}
                "parenthesized_declarator" | "attributed_declarator" => {
                    node = current.named_child(0)
                }
                _ => {
                    return Declarator {
                        name: Some(self.text(current).into()),
                        of_type,
                        is_restrict,
                    };
                }
            }
        }
        Declarator {
            name: None,
            of_type: Type::Unknown("nested too deeply".into()),
            is_restrict: false,
        }
    }

    /// The type in a cast or in `sizeof`.
    pub(super) fn type_descriptor(&mut self, node: Node) -> Type {
        let base = self.base_type(node);
        self.declarator(base, node.child_by_field_name("declarator")).of_type
    }

    pub(super) fn declarations(&mut self, node: Node) -> Vec<Declaration> {
        self.marked_declarations(node).into_iter().map(|(declared, _)| declared).collect()
    }

    fn marked_declarations(&mut self, node: Node) -> Vec<(Declaration, bool)> {
        let base = self.base_type(node);
        let declare = |declarator: Node| {
            let Declarator { name, of_type, is_restrict } =
                self.declarator(base.clone(), Some(declarator));
            let value = declarator.child_by_field_name("value").map(|value| self.expression(value));
            Some((
                Declaration { name: name?, of_type, value, line: self.line(declarator) },
                is_restrict,
            ))
        };
        declarators(node).into_iter().filter_map(declare).collect()
    }

    /// A parameter that is declared as an array decays to a pointer.
    pub(super) fn parameters(&mut self, node: Node) -> Vec<Declaration> {
        let decay = |(declared, is_restrict): (Declaration, bool)| match declared.of_type {
            Type::Array { of, .. } => Declaration {
                of_type: Type::Pointer { to: of, may_alias: !is_restrict },
                ..declared
            },
            _ => declared,
        };
        self.marked_declarations(node).into_iter().map(decay).collect()
    }

    pub(super) fn type_definition(&mut self, node: Node) {
        self.typedef_chain.set(0);
        for Declaration { name, of_type, .. } in self.declarations(node) {
            let chain = self.typedef_chain.get() + 1;
            let of_type = match of_type {
                Type::Pointer { .. } | Type::Array { .. } if chain > MAX_TYPEDEF_CHAIN => {
                    Type::Unknown("nested too deeply".into())
                }
                of_type => of_type,
            };
            self.type_names.insert(name, Typedef { of_type, chain });
        }
    }
}
