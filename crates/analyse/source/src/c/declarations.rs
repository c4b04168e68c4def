//! C's types and declarations.

use std::ops::RangeInclusive;
use std::rc::Rc;

use tree_sitter::Node;

use super::{Reader, children};
use crate::scalar::Constant;
use crate::syntax::{Declaration, Expr, Form, MAX_NESTING, Name, Type};
use crate::{Operator, Scalar};

/// How many typedefs may build on each other.
const MAX_TYPEDEF_CHAIN: usize = 32;

/// The types of the language and of its standard headers, on Linux. `word` is the bytes of a `long`.
fn built_in(spelt: &str, word: u8) -> Option<Scalar> {
    let words: Vec<&str> =
        spelt.split(' ').filter(|word| !matches!(*word, "signed" | "unsigned" | "int")).collect();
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
        ["long" | "ulong" | "size_t" | "ssize_t" | "off_t"] => word,
        ["ptrdiff_t" | "intptr_t" | "uintptr_t"] => word,
        [name] => fixed(name)?,
        _ => return None,
    };
    let is_unsigned = spelt.split(' ').any(|word| word.starts_with('u') || word == "size_t");
    Some(if is_unsigned { Scalar::Unsigned(bytes) } else { Scalar::Integer(bytes) })
}

/// `offsets` rise.
fn has_any(offsets: &[usize], span: RangeInclusive<usize>) -> bool {
    offsets.get(offsets.partition_point(|at| at < span.start())).is_some_and(|at| at <= span.end())
}

fn declarators(node: Node) -> Vec<Node> {
    node.children_by_field_name("declarator", &mut node.walk()).collect()
}

impl Reader<'_> {
    pub(super) fn named_type(&self, name: &str) -> Option<Type> {
        let Some((of_type, chain)) = self.type_names.get(name) else {
            return built_in(name, self.dialect.word).map(Type::Scalar);
        };
        if matches!(of_type, Type::Pointer { .. } | Type::Array { .. }) {
            self.typedef_chain.set(self.typedef_chain.get().max(*chain));
        }
        Some(of_type.clone())
    }

    pub(super) fn specifier(&mut self, node: Node) -> Type {
        let spelt = self.text(node);
        let known = match node.kind() {
            "struct_specifier" => self.deeper(|it| it.record(node)),
            "union_specifier" => Some(Type::Unknown("a union".into())),
            "enum_specifier" => {
                self.enumerators(node);
                Some(match self.dialect.has_short_enums {
                    true => Type::Unknown("an enum, whose size -fshort-enums changes".into()),
                    false => Type::Scalar(Scalar::INT),
                })
            }
            _ => self.named_type(spelt),
        };
        known.unwrap_or_else(|| Type::Unknown(spelt.chars().take(40).collect::<String>().into()))
    }

    /// Each is a global that nothing changes.
    fn enumerators(&mut self, node: Node) {
        let mut next = Expr::new(Form::Integer(0), self.line(node));
        for enumerator in node.child_by_field_name("body").map(children).unwrap_or_default() {
            let Some(name) = enumerator.child_by_field_name("name") else { continue };
            let (name, line) = (Name::from(self.text(name)), self.line(name));
            let given = enumerator.child_by_field_name("value").map(|it| self.expression(it));
            let value = given.unwrap_or(next);
            if let Form::Integer(literal) = value.form {
                self.unit.constants.insert(name.clone(), Constant::signed(literal));
            }
            let [own, one] =
                [Form::Name(name.clone()), Form::Integer(1)].map(|it| Expr::new(it, line));
            next = Expr::binary(Operator::Add, own, one);
            // Compilers give an enumerator that is too large for an `int` an unsigned type.
            let scalar = match value.form {
                Form::Integer(0x1_0000_0000..) => Scalar::Unsigned(8),
                Form::Integer(0x8000_0000..) => Scalar::Unsigned(4),
                Form::Cast(Type::Scalar(scalar), _)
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
            let unknown = |what: &str| (Name::from(""), Type::Unknown(what.into()));
            let mut fields = Vec::new();
            for field in children(body) {
                let declared = self.declarations(field);
                if declared.is_empty()
                    || children(field).iter().any(|it| it.kind() == "bitfield_clause")
                {
                    fields.push(unknown("a struct with a bit-field or an unnamed member"));
                }
                fields.extend(declared.into_iter().map(|it| (it.name, it.of_type)));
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
        // An attribute that ends a parameter or a cast stands where the next token does.
        let end = node.end_byte() + usize::from(!self.text(node).ends_with(';'));
        let has_members = node
            .child_by_field_name("type")
            .is_some_and(|it| it.child_by_field_name("body").is_some());
        let is_vector = has_any(&self.source.retyped, node.start_byte()..=end);
        match node.child_by_field_name("type") {
            _ if is_vector && !has_members => Type::Unknown("a vector, or has a mode".into()),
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
            None => Type::Unknown("that of an unreadable declaration".into()),
        }
    }

    fn is_restrict(&self, node: Node) -> bool {
        children(node)
            .iter()
            .any(|&it| it.kind() == "type_qualifier" && self.text(it) == "restrict")
    }

    /// Works from the outside in. Also gives whether the last step was marked `restrict`.
    fn declarator(
        &mut self,
        mut of_type: Type,
        mut node: Option<Node>,
    ) -> (Option<Name>, Type, bool) {
        let mut is_restrict = false;
        for _ in 0..MAX_NESTING {
            let Some(current) = node else { return (None, of_type, is_restrict) };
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
                _ => return (Some(self.text(current).into()), of_type, is_restrict),
            }
        }
        (None, Type::Unknown("one that nests too deep".into()), false)
    }

    /// Of a cast or of `sizeof`.
    pub(super) fn type_descriptor(&mut self, node: Node) -> Type {
        let base = self.base_type(node);
        self.declarator(base, node.child_by_field_name("declarator")).1
    }

    pub(super) fn declarations(&mut self, node: Node) -> Vec<Declaration> {
        self.marked_declarations(node).into_iter().map(|(declared, _)| declared).collect()
    }

    fn marked_declarations(&mut self, node: Node) -> Vec<(Declaration, bool)> {
        let base = self.base_type(node);
        let declare = |declarator: Node| {
            let (name, of_type, is_restrict) = self.declarator(base.clone(), Some(declarator));
            let value = declarator.child_by_field_name("value").map(|value| self.expression(value));
            Some((
                Declaration { name: name?, of_type, value, line: self.line(declarator) },
                is_restrict,
            ))
        };
        declarators(node).into_iter().filter_map(declare).collect()
    }

    /// A parameter that is declared as an array is a pointer.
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
                    Type::Unknown("one that nests too deep".into())
                }
                of_type => of_type,
            };
            self.type_names.insert(name, (of_type, chain));
        }
    }
}
