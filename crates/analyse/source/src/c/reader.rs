//! The state of the C front end, and its handling of top-level declarations and functions.

use std::cell::Cell;
use std::collections::HashMap;

use tree_sitter::Node;

use super::text::ParserInput;
use crate::dialect::Dialect;
use crate::syntax::{Function, MAX_NESTING, Name, Statement, TranslationUnit, Type};

pub struct Typedef {
    pub of_type: Type,
    /// The length of the chain of typedefs that ends in this one.
    pub chain: usize,
}

pub struct Reader<'a> {
    pub source: &'a ParserInput,
    pub dialect: &'a Dialect,
    pub unit: TranslationUnit,
    /// The typedefs seen so far.
    pub type_names: HashMap<Name, Typedef>,
    /// The longest chain of typedefs that the current typedef builds on.
    pub typedef_chain: Cell<usize>,
    /// The directive of the enclosing OpenMP parallel region.
    pub region: Option<String>,
    pub depth: usize,
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

impl<'a> Reader<'a> {
    pub fn text(&self, node: Node) -> &'a str {
        self.source.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn line(&self, node: Node) -> u32 {
        self.source.line_at(node.start_byte())
    }

    /// Runs `read` one level deeper. Returns `None` if that exceeds the nesting limit.
    pub fn with_nesting_limit<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.depth += 1;
        let result = (self.depth < MAX_NESTING).then(|| read(self));
        self.depth -= 1;
        result
    }

    pub fn top_level(&mut self, parent: Node, top_level_statements: &mut Vec<Statement>) {
        for node in children(parent) {
            match node.kind() {
                "function_definition" => self.function(node),
                "declaration" => {
                    let declared = self.declarations(node);
                    self.unit.globals.extend(declared);
                }
                "ERROR" | "linkage_specification" | "declaration_list" => {
                    _ = self.with_nesting_limit(|it| it.top_level(node, top_level_statements))
                }
                _ => top_level_statements.extend(self.statement(node)),
            }
        }
    }

    fn function(&mut self, node: Node) {
        let mut declarator = node.child_by_field_name("declarator");
        while let Some(outer) = declarator.filter(|it| it.kind() != "function_declarator") {
            declarator = outer.child_by_field_name("declarator");
        }
        let part = |field| declarator.and_then(|it| it.child_by_field_name(field));
        let name = part("declarator").map_or("?", |name| self.text(name)).into();
        // In a K&R definition, the parameter declarations precede the body.
        let old_style = children(node).into_iter().filter(|it| it.kind() == "declaration");
        let listed = part("parameters").map(children).unwrap_or_default();
        let (mut parameters, mut body) = (Vec::new(), Vec::new());
        for parameter in listed.into_iter().chain(old_style) {
            if parameter.kind() == "identifier" {
                parameters.push(self.text(parameter).into());
            }
            for declared in self.parameters(parameter) {
                parameters
                    .extend((parameter.kind() != "declaration").then(|| declared.name.clone()));
                body.push(Statement::Declare(declared));
            }
        }
        for statement in node.child_by_field_name("body").map(children).unwrap_or_default() {
            body.extend(self.statement(statement));
        }
        let file = self.source.file_at(node.start_byte());
        self.unit.functions.push(Function {
            name,
            file,
            parameters,
            has_plain_arguments: true,
            body,
        });
    }
}
