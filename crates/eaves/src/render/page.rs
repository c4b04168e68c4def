//! What every web page begins with.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::printable;

/// A whole page that may load nothing, whatever it holds. A script runs only if it is given here.
pub fn web_page(title: &str, styles: &[&str], script: Option<&str>, body: Markup) -> String {
    let scripts = if script.is_some() { "; script-src 'unsafe-inline'" } else { "" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content={ "default-src 'none'; style-src 'unsafe-inline'" (scripts) };
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="generator" content={ "eaves " (env!("CARGO_PKG_VERSION")) ", schema 1" };
                title { (printable(title)) }
                style { @for sheet in styles { (PreEscaped(sheet)) } }
            }
            body {
                // The templates write no line breaks of their own, so any is a user's.
                (PreEscaped(printable(&body.0)))
                @if let Some(script) = script { script { (PreEscaped(script)) } }
            }
        }
    };
    page.into_string() + "\n"
}
