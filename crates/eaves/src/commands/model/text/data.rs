//! Renders the tables of layer conditions and of traffic.

use eaves_model::format::amount;
use eaves_model::report::Prediction;
use eaves_text::counted;

use super::super::words::{origin, percent};
use super::heading::heading;
use crate::render::machine::size;
use crate::render::{Align::*, NA, Table, TextStyle, Tone};

pub fn conditions(predicted: &Prediction, text_style: &TextStyle) -> String {
    let mut table = Table::new([Left, Right, Left, Left, Right, Right, Left, Left]);
    table.row(
        Tone::Faint,
        ["reuse", "lines", "in", "", "needs", "of cache", "holds up to", "or block"],
    );
    for condition in &predicted.layer_conditions {
        let reuse = match (&condition.along, condition.distance) {
            (Some(variable), Some(distance @ 2..)) => format!("along {variable}, by {distance}"),
            (Some(variable), _) => format!("along {variable}"),
            (None, _) => "of all data".into(),
        };
        let mut about = [reuse, amount(condition.lines)];
        for it in &condition.levels {
            let limits: Vec<String> = it
                .holds_up_to
                .iter()
                .map(|limit| format!("{} = {}", limit.name, limit.value))
                .collect();
            let block = it
                .block
                .as_ref()
                .map_or(String::new(), |block| format!("{} by {}", block.name, block.value));
            let verdict = if it.is_crowded {
                (Tone::Warning, "conflicts".into())
            } else if it.holds {
                (Tone::Good, "holds".into())
            } else {
                (Tone::Warning, "broken".into())
            };
            let plain = |cell| (Tone::Plain, cell);
            let figures = [
                size(Some(it.needed_bytes as u64)),
                percent(it.needed_bytes / it.capacity_bytes),
                limits.join(" or "),
                block,
            ];
            let first = std::mem::take(&mut about).into_iter().chain([it.level.to_string()]);
            table.toned_row(first.map(plain).chain([verdict]).chain(figures.map(plain)));
        }
    }
    heading(
        text_style,
        "Layer conditions",
        &format!("on {}", counted(predicted.team.working as usize, "core")),
    ) + &table.render(text_style)
}

pub fn traffic(predicted: &Prediction, text_style: &TextStyle) -> String {
    let counts = predicted.validation.as_ref().map(|it| &it.counted).filter(|it| !it.is_empty());
    let has_victims = predicted.traffic.values().any(|lines| lines.victims > 0.0);
    let mut table = Table::new(
        [Left, Right, Right, Right]
            .into_iter()
            .chain(has_victims.then_some(Right))
            .chain([Left, Right, Left]),
    );
    let names = ["", "lines", "loaded", "written"]
        .into_iter()
        .chain(has_victims.then_some("victims"))
        .chain(["from"]);
    table.row(Tone::Faint, names.chain(counts.into_iter().flat_map(|_| ["counted", "origin"])));
    for (link, lines) in &predicted.traffic {
        let figures = [lines.total(), lines.loaded, lines.written]
            .into_iter()
            .chain(has_victims.then_some(lines.victims))
            .map(amount);
        let counted = counts.and_then(|counts| counts.get(link)).into_iter().flat_map(|it| {
            [
                it.lines.map_or(NA.into(), amount),
                it.cause.as_deref().unwrap_or(it.origin.name()).to_owned(),
            ]
        });
        table.row(
            Tone::Plain,
            [link.to_string()]
                .into_iter()
                .chain(figures)
                .chain([origin(lines.origin).into()])
                .chain(counted),
        );
    }
    heading(text_style, "Traffic", "in cache lines") + &table.render(text_style)
}
