//! Converts C expressions to the shared syntax tree.

use tree_sitter::Node;

use super::literals;
use super::reader::{Reader, children};
use crate::Operator;
use crate::syntax::{Expr, ExprKind, MAX_NESTING};

impl Reader<'_> {
    pub(super) fn expression(&mut self, node: Node) -> Expr {
        let form = match self.with_nesting_limit(|it| it.form(node)) {
            Some(Some(form)) if !node.has_error() => form,
            Some(_) if node.has_error() => {
                ExprKind::Other("text that cannot be parsed as C".into())
            }
            Some(_) => ExprKind::Other(format!("a C {}", node.kind().replace('_', " ")).into()),
            None => ExprKind::Other(
                format!("an expression that nests more than {MAX_NESTING} deep").into(),
            ),
        };
        Expr::new(form, self.line(node))
    }

    fn field(&mut self, node: Node, field: &str) -> Option<Box<Expr>> {
        Some(self.expression(node.child_by_field_name(field)?).into())
    }

    fn list(&mut self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|part| self.expression(part)).collect()
    }

    fn form(&mut self, node: Node) -> Option<ExprKind> {
        let symbol = node.child_by_field_name("operator").map_or("", |it| self.text(it));
        let literal = |value| Box::new(Expr::new(ExprKind::Integer(value), 0));
        Some(match node.kind() {
            "identifier" => ExprKind::Name(self.text(node).into()),
            "number_literal" => {
                literals::number(self.source.numbers.get(&node.start_byte())?, self.line(node))?
            }
            "char_literal" => ExprKind::Integer(literals::character(self.text(node))?),
            "true" => ExprKind::Integer(1),
            "false" => ExprKind::Integer(0),
            "parenthesized_expression" => self.expression(node.named_child(0)?).form,
            "comma_expression" => ExprKind::Sequence(self.list(node)),
            "subscript_expression" => {
                ExprKind::Index(self.field(node, "argument")?, self.field(node, "index")?)
            }
            "field_expression" => {
                let mut record = self.field(node, "argument")?;
                if symbol == "->" {
                    record = Expr::new(ExprKind::Dereference(record), self.line(node)).into();
                }
                ExprKind::Member(record, self.text(node.child_by_field_name("field")?).into())
            }
            "pointer_expression" | "unary_expression" => {
                let operand = self.field(node, "argument")?;
                if let Some(part) = self.source.parts.get(&node.start_byte()) {
                    return Some(ExprKind::complex_part(*operand, part));
                }
                match symbol {
                    "*" => ExprKind::Dereference(operand),
                    "&" => ExprKind::Address(operand),
                    "-" => ExprKind::Negate(operand),
                    "!" => ExprKind::Binary(Operator::Equal, operand, literal(0)),
                    "~" => ExprKind::Binary(Operator::BitXor, operand, literal(-1)),
                    _ => operand.form,
                }
            }
            "binary_expression" => ExprKind::Binary(
                Operator::from_c(symbol)?,
                self.field(node, "left")?,
                self.field(node, "right")?,
            ),
            "assignment_expression" => ExprKind::Assign {
                target: self.field(node, "left")?,
                operator: Operator::from_c(symbol.strip_suffix('=')?),
                value: self.field(node, "right")?,
                is_postfix: false,
            },
            "update_expression" => ExprKind::Assign {
                target: self.field(node, "argument")?,
                operator: Operator::from_c(symbol.get(1..)?),
                value: literal(1),
                is_postfix: self.text(node).ends_with(symbol),
            },
            "conditional_expression" => {
                let mut part = |field| self.field(node, field).map(|it| *it);
                ExprKind::Select(
                    [part("condition")?, part("consequence")?, part("alternative")?].into(),
                )
            }
            "cast_expression" => ExprKind::Cast(
                self.type_descriptor(node.child_by_field_name("type")?),
                self.field(node, "value")?,
            ),
            "sizeof_expression" => ExprKind::SizeOf(match node.child_by_field_name("type") {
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
                // The parser cannot tell the cast `(real)(x)` from a call.
                match self.named_type(&name) {
                    Some(to) => ExprKind::Cast(to, arguments.pop()?.into()),
                    None => ExprKind::Call(name, arguments),
                }
            }
            _ => return None,
        })
    }
}
