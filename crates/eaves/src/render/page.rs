//! The frame of every HTML page: its head, styles and content security policy.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::printable;

/// Builds a page that may load no external resource. A script runs only if it is given here.
pub fn web_page(title: &str, styles: &[&str], script: Option<&str>, body: Markup) -> String {
    let scripts = if script.is_some() { "; script-src 'unsafe-inline'" } else { "" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content={ "default-src 'none'; style-src 'unsafe-inline'" (scripts) };
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="generator" content={ "eaves " (env!("CARGO_PKG_VERSION")) ", schema " (eaves_result::SCHEMA) };
                title { (printable(title)) }
                style { @for sheet in styles { (PreEscaped(sheet)) } }
            }
            body {
                // The templates contain no control characters, so any that occur come from users' names.
                (PreEscaped(printable(&body.0)))
                @if let Some(script) = script { script { (PreEscaped(script)) } }
            }
        }
    };
    page.into_string() + "\n"
}
