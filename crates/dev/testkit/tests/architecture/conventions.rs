//! Checks the conventions for errors, printing and file headers that Clippy has no lint for.

use quote::ToTokens;
use syn::visit::{self, Visit};

use crate::workspace::{Crate, SourceFile, crates};

/// Fails with the files for which `is_at_fault` holds.
#[track_caller]
fn assert_no_file(is_at_fault: impl Fn(&Crate, &SourceFile) -> bool) {
    let mut faults = Vec::new();
    for package in crates() {
        let files = package.source_files().into_values();
        faults.extend(files.filter(|file| is_at_fault(&package, file)).map(|file| file.path));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn code_of(file: &SourceFile) -> String {
    file.syntax.to_token_stream().to_string()
}

#[test]
fn each_file_begins_by_saying_its_job() {
    assert_no_file(|_, file| !file.syntax.attrs.iter().any(|first| first.path().is_ident("doc")));
}

#[test]
fn only_problem_writes_a_remedy_into_a_message() {
    assert_no_file(|package, file| {
        let has_own_type =
            package.name == "eaves-helper" || file.path.ends_with("result/src/problem.rs");
        !has_own_type && [" fix:", "\"fix:"].iter().any(|label| code_of(file).contains(label))
    });
}

#[test]
fn only_programs_and_front_ends_print() {
    assert_no_file(|package, file| {
        let may_print = ["eaves", "front", "eaves-helper", "dev"].contains(&package.layer())
            || package.name == "eaves-output";
        let calls = ["println !", "print !", "print_error", "eaves_output :: print"];
        !may_print && calls.iter().any(|call| code_of(file).contains(call))
    });
}

#[derive(Default)]
struct TextErrors {
    is_found: bool,
}

impl Visit<'_> for TextErrors {
    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        if let syn::PathArguments::AngleBracketed(generics) = &segment.arguments
            && segment.ident == "Result"
            && let Some(error) = generics.args.get(1)
        {
            let error = error.to_token_stream().to_string();
            self.is_found |= error == "String" || error.ends_with(" str");
        }
        visit::visit_path_segment(self, segment);
    }
}

#[test]
fn no_error_is_a_bare_string() {
    assert_no_file(|_, file| {
        let mut errors = TextErrors::default();
        errors.visit_file(&file.syntax);
        errors.is_found
    });
}
