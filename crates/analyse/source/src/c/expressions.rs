//! C's expressions.

use tree_sitter::Node;

use super::{Reader, children, literals};
use crate::Operator;
use crate::syntax::{Expr, Form, MAX_NESTING};

impl Reader<'_> {
    pub(super) fn expression(&mut self, node: Node) -> Expr {
        let form = match self.deeper(|it| it.form(node)) {
            Some(Some(form)) if !node.has_error() => form,
            Some(_) if node.has_error() => Form::Other("text that cannot be read as C".into()),
            Some(_) => Form::Other(format!("a C {}", node.kind().replace('_', " ")).into()),
            None => {
                Form::Other(format!("an expression that nests more than {MAX_NESTING} deep").into())
            }
        };
        Expr::new(form, self.line(node))
    }

    fn field(&mut self, node: Node, field: &str) -> Option<Box<Expr>> {
        Some(self.expression(node.child_by_field_name(field)?).into())
    }

    fn list(&mut self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|part| self.expression(part)).collect()
    }

    fn form(&mut self, node: Node) -> Option<Form> {
        let sign = node.child_by_field_name("operator").map_or("", |it| self.text(it));
        let literal = |value| Box::new(Expr::new(Form::Integer(value), 0));
        Some(match node.kind() {
            "identifier" => Form::Name(self.text(node).into()),
            "number_literal" => {
                literals::number(self.source.numbers.get(&node.start_byte())?, self.line(node))?
            }
            "char_literal" => Form::Integer(literals::character(self.text(node))?),
            "true" => Form::Integer(1),
            "false" => Form::Integer(0),
            "parenthesized_expression" => self.expression(node.named_child(0)?).form,
            "comma_expression" => Form::Sequence(self.list(node)),
            "subscript_expression" => {
                Form::Index(self.field(node, "argument")?, self.field(node, "index")?)
            }
            "field_expression" => {
                let mut record = self.field(node, "argument")?;
                if sign == "->" {
                    record = Expr::new(Form::Dereference(record), self.line(node)).into();
                }
                Form::Member(record, self.text(node.child_by_field_name("field")?).into())
            }
            "pointer_expression" | "unary_expression" => {
                let operand = self.field(node, "argument")?;
                if let Some(part) = self.source.parts.get(&node.start_byte()) {
                    return Some(Form::complex_part(*operand, part));
                }
                match sign {
                    "*" => Form::Dereference(operand),
                    "&" => Form::Address(operand),
                    "-" => Form::Negate(operand),
                    "!" => Form::Binary(Operator::Equal, operand, literal(0)),
                    "~" => Form::Binary(Operator::BitXor, operand, literal(-1)),
                    _ => operand.form,
                }
            }
            "binary_expression" => Form::Binary(
                Operator::from_c(sign)?,
                self.field(node, "left")?,
                self.field(node, "right")?,
            ),
            "assignment_expression" => Form::Assign {
                target: self.field(node, "left")?,
                operator: Operator::from_c(sign.strip_suffix('=')?),
                value: self.field(node, "right")?,
                gives_old: false,
            },
            "update_expression" => Form::Assign {
                target: self.field(node, "argument")?,
                operator: Operator::from_c(sign.get(1..)?),
                value: literal(1),
                gives_old: self.text(node).ends_with(sign),
            },
            "conditional_expression" => {
                let mut part = |field| self.field(node, field).map(|it| *it);
                Form::Select(
                    [part("condition")?, part("consequence")?, part("alternative")?].into(),
                )
            }
            "cast_expression" => Form::Cast(
                self.type_descriptor(node.child_by_field_name("type")?),
                self.field(node, "value")?,
            ),
            "sizeof_expression" => Form::SizeOf(match node.child_by_field_name("type") {
                Some(named) => self.type_descriptor(named),
                None => {
                    let operand = self.field(node, "value")?;
                    self.named_type(operand.name()?)?
                }
            }),
            "call_expression" => {
                let callee = self.field(node, "function")?;
                let name = callee.name().cloned().unwrap_or("a function pointer".into());
                let mut arguments = self.list(node.child_by_field_name("arguments")?);
                // The parser cannot tell `(real)(x)` from a call.
                match self.named_type(&name) {
                    Some(to) => Form::Cast(to, arguments.pop()?.into()),
                    None => Form::Call(name, arguments),
                }
            }
            _ => return None,
        })
    }
}
