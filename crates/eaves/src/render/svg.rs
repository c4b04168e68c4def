//! Writes SVG: the shapes that all pictures are made of, as a file or as part of a web page.
//!
//! Shapes get their appearance from CSS classes. Coordinates are pixels from the top left corner.

use maud::{Markup, PreEscaped, html};

use super::printable;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

/// Which part of a text lies at its position.
#[derive(Debug, Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub fn at(x: f64, y: f64) -> Position {
    Position { x, y }
}

pub fn size(width: f64, height: f64) -> Size {
    Size { width, height }
}

/// Rounds to a tenth of a pixel, which keeps files small.
pub fn rounded(pixels: f64) -> f64 {
    (10.0 * pixels).round() / 10.0
}

fn attribute(class: &str) -> Option<&str> {
    Some(class).filter(|class| !class.is_empty())
}

pub fn text(class: &str, at: Position, anchor: Anchor, text: &str) -> Markup {
    let anchor = match anchor {
        Anchor::Start => None,
        Anchor::Middle => Some("middle"),
        Anchor::End => Some("end"),
    };
    html! { text class=[attribute(class)] x=(rounded(at.x)) y=(rounded(at.y)) text-anchor=[anchor] { (printable(text)) } }
}

pub fn line(class: &str, from: Position, to: Position) -> Markup {
    html! { line class=[attribute(class)] x1=(rounded(from.x)) y1=(rounded(from.y)) x2=(rounded(to.x)) y2=(rounded(to.y)) {} }
}

pub fn polyline(class: &str, points: &[Position]) -> Markup {
    html! { polyline class=[attribute(class)] points={ @for point in points { (rounded(point.x)) "," (rounded(point.y)) " " } } {} }
}

pub fn rectangle(class: &str, corner: Position, size: Size) -> Markup {
    html! { rect class=[attribute(class)] x=(rounded(corner.x)) y=(rounded(corner.y)) width=(rounded(size.width)) height=(rounded(size.height)) {} }
}

pub fn circle(class: &str, centre: Position, radius: f64) -> Markup {
    html! { circle class=[attribute(class)] cx=(rounded(centre.x)) cy=(rounded(centre.y)) r=(rounded(radius)) {} }
}

/// Gives shapes a colour that is computed. Their class chooses whether it fills or strokes them.
pub fn coloured(colour: &str, shapes: Markup) -> Markup {
    html! { g fill=(colour) stroke=(colour) { (shapes) } }
}

/// Draws shapes with their origin at `origin`, turned clockwise by `degrees`.
pub fn transformed(origin: Position, degrees: f64, shapes: Markup) -> Markup {
    html! { g transform={ "translate(" (rounded(origin.x)) " " (rounded(origin.y)) ")" @if degrees != 0.0 { " rotate(" (rounded(degrees)) ")" } } { (shapes) } }
}

/// A picture within a web page, which scales it and supplies its styles. `role` is its ARIA role.
pub fn inline(role: &str, label: &str, size: Size, shapes: Markup) -> Markup {
    html! { svg viewBox={ "0 0 " (size.width) " " (size.height) } role=(role) aria-label=(label) { (shapes) } }
}

/// A picture as a file of its own, on a white background.
pub fn file(title: &str, style: &str, size: Size, shapes: Markup) -> String {
    let (width, height) = (size.width.ceil(), size.height.ceil());
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } role="img" {
            title { (printable(title)) }
            style { (PreEscaped(style)) }
            rect width="100%" height="100%" style="fill:#fff;stroke:none" {}
            (shapes)
        }
    };
    picture.into_string() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        let name = "<b>&\u{202e}";
        let picture = file(name, "", size(9.0, 9.0), text("", at(1.04, 2.0), Anchor::Start, name));
        let document = roxmltree::Document::parse(&picture).unwrap();
        let texts: Vec<_> = document
            .descendants()
            .filter(|node| node.is_text())
            .flat_map(|node| node.text())
            .collect();
        assert_eq!(texts, ["<b>&\\u{202e}"; 2]);
        assert!(picture.contains(r#"<text x="1" y="2">"#), "{picture}");
    }
}
