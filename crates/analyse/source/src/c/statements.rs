//! Converts C statements to the shared syntax tree.

use tree_sitter::Node;

use super::reader::{Reader, children};
use crate::syntax::{Expr, ExprKind, Loop, MAX_NESTING, Statement};

fn flattened(expr: Expr, into: &mut Vec<Expr>) {
    match expr.form {
        ExprKind::Sequence(parts) => parts.into_iter().for_each(|part| flattened(part, into)),
        _ => into.push(expr),
    }
}

impl Reader<'_> {
    pub(super) fn statement(&mut self, node: Node) -> Vec<Statement> {
        let line = self.line(node);
        self.with_nesting_limit(|it| it.statements_of(node)).unwrap_or_else(|| {
            let what = format!("a statement that nests more than {MAX_NESTING} deep").into();
            vec![Statement::Other { what, line, within: Vec::new() }]
        })
    }

    fn all_within(&mut self, node: Node) -> Vec<Statement> {
        let is_statement = |it: &Node| {
            !matches!(it.kind(), "statement_identifier" | "number_literal" | "identifier")
        };
        children(node).into_iter().filter(is_statement).flat_map(|it| self.statement(it)).collect()
    }

    fn part(&mut self, node: Node, field: &str) -> Vec<Statement> {
        node.child_by_field_name(field).map_or_else(Vec::new, |part| self.statement(part))
    }

    fn statements_of(&mut self, node: Node) -> Vec<Statement> {
        let line = self.line(node);
        let other = |what: &str, within| vec![Statement::Other { what: what.into(), line, within }];
        let unreadable = "text that cannot be parsed as C";
        match node.kind() {
            "declaration" | "expression_statement" if node.has_error() => {
                other(unreadable, Vec::new())
            }
            "declaration" => self.declarations(node).into_iter().map(Statement::Declare).collect(),
            "type_definition" => {
                self.type_definition(node);
                Vec::new()
            }
            "struct_specifier" | "enum_specifier" => {
                self.specifier(node);
                Vec::new()
            }
            "compound_statement" => {
                let own = self.pragmas(node).into_iter().find(|it| it.starts_with("omp parallel"));
                let outer = self.region.clone();
                self.region = own.or(outer.clone());
                let within = self.all_within(node);
                self.region = outer;
                vec![Statement::Block(within)]
            }
            "expression_statement"
            | "else_clause"
            | "labeled_statement"
            | "case_statement"
            | "attributed_statement" => self.all_within(node),
            "if_statement" => {
                let Some(condition) = node.child_by_field_name("condition") else {
                    return other(unreadable, Vec::new());
                };
                let (then, otherwise) =
                    (self.part(node, "consequence"), self.part(node, "alternative"));
                vec![Statement::If { condition: self.expression(condition), then, otherwise }]
            }
            "for_statement" | "while_statement" | "do_statement" => {
                let mut it = self.loop_statement(node);
                if node
                    .children(&mut node.walk())
                    .any(|child| child.is_error() || child.is_missing())
                {
                    it.body.extend(other(unreadable, Vec::new()));
                }
                // Macros use `do … while (0)` to group statements, so it is not a loop.
                match it.condition.as_ref().map(|condition| &condition.form) {
                    Some(ExprKind::Integer(0)) if node.kind() == "do_statement" => it.body,
                    _ => vec![Statement::Loop(it.into())],
                }
            }
            "return_statement" => vec![Statement::Return {
                value: node.named_child(0).map(|it| self.expression(it)),
                line,
            }],
            "switch_statement" => other("a switch", self.part(node, "body")),
            "break_statement" | "continue_statement" | "goto_statement" => {
                other(&format!("a {}", node.kind().replace('_', " ")), Vec::new())
            }
            "ERROR" => other(unreadable, self.all_within(node)),
            _ => vec![Statement::Evaluate(self.expression(node))],
        }
    }

    fn pragmas(&self, node: Node) -> Vec<String> {
        self.source.pragmas.get(&node.start_byte()).cloned().unwrap_or_default()
    }

    fn loop_statement(&mut self, node: Node) -> Loop {
        let mut pragmas = self.pragmas(node);
        pragmas.extend(self.region.clone().filter(|_| !pragmas.is_empty()));
        let (start, mut body) = (self.part(node, "initializer"), self.part(node, "body"));
        let mut advance = Vec::new();
        if let Some(update) = node.child_by_field_name("update") {
            flattened(self.expression(update), &mut advance);
        }
        // A `while` loop that ends with an increment is treated as a `for` loop.
        if let ("while_statement", [Statement::Block(block)]) = (node.kind(), &mut body[..])
            && let Some(Statement::Evaluate(last)) = block.last()
            && last.as_increment().is_some()
        {
            advance.push(last.clone());
            block.pop();
        }
        Loop {
            start,
            condition: node.child_by_field_name("condition").map(|it| self.expression(it)),
            limit: None,
            advance,
            body,
            pragmas,
            tests_after: node.kind() == "do_statement",
            is_implied: false,
            line: self.line(node),
            last_line: self.source.line_at(node.end_byte().saturating_sub(1)),
        }
    }
}
