//! Renders a job as one web page that needs no network and no script. The templates escape all text.

use eaves_job::{Job, Region, Spread};
use eaves_run::rank::list;
use maud::{Markup, html};

use super::content;
use crate::render::svg::{self, Anchor, Position, Size, at, size};
use crate::render::{NA, web_page};

const STYLES: [&str; 2] =
    [include_str!("../commands/report/html/page.css"), include_str!("page.css")];
const MAX_LISTED_RANKS: usize = 256;
/// The plot area within the bar chart.
const PLOT_CORNER: Position = Position { x: 80.0, y: 10.0 };
const PLOT_SIZE: Size = Size { width: 1000.0, height: 120.0 };

pub fn page(job: &Job) -> String {
    let warnings = &job.warnings;
    let body = html! {
        h1 { code { (job.command.join(" ")) } }
        dl.key {
            div { dt { "ending" } dd.failed[!job.exit.is_success()] { (job.exit) } }
            div { dt { "results from" } dd.failed[!job.complete] { (content::extent(job)) } }
            div { dt { "groups" } dd { (job.groups.join(", ")) } }
            @if let Some(id) = &job.job { div { dt { "job" } dd { (id) } } }
        }
        @if !warnings.is_empty() {
            ul.warnings aria-label="Warnings" { @for warning in warnings { li { strong { "Warning: " } (warning) } } }
        }
        main {
            section { h2 { "Regions" } (overview(job)) }
            @for (index, region) in job.regions.iter().enumerate() {
                section id={ "region-" (index) } { (details(job, region)) }
            }
            section { h2 { "Placement" } (placement(job)) }
            section { h2 { "Notes" } (sentences(content::notes(job).into_iter().map(|note| (note.kind.label(), note.text)))) }
        }
    };
    web_page(&format!("{} · eaves job", job.command.join(" ")), &STYLES, None, body)
}

fn sentences(labelled: impl Iterator<Item = (&'static str, String)>) -> Markup {
    html! { dl.origins { @for (label, text) in labelled { dt { (label) } dd { (text) } } } }
}

/// A table of the regions, with the longest first.
fn overview(job: &Job) -> Markup {
    let seconds = |region: &Region| region.total.seconds.unwrap_or(0.0);
    let mut regions: Vec<_> = job.regions.iter().enumerate().collect();
    regions.sort_by(|(_, a), (_, b)| seconds(b).total_cmp(&seconds(a)));
    let longest = regions.first().map_or(0.0, |(_, first)| seconds(first)).max(f64::MIN_POSITIVE);
    html! {
        div.scroll tabindex="0" { table.job {
            thead { tr {
                th { "region" }
                @for heading in ["slowest rank's time", "mean", "imbalance", "ranks", "outliers"] { th.number { (heading) } }
                th { "slowest" } th { "origin" }
            } }
            tbody { @for (index, region) in regions {
                @let spread = region.spread.get("seconds").and_then(|spreads| spreads.ranks.as_ref());
                tr {
                    th scope="row" { a href={ "#region-" (index) } { (region.name) } }
                    td.number.bar style={ "--share:" (content::percent(seconds(region) / longest)) } {
                        (region.total.seconds.map_or(NA.into(), content::seconds))
                    }
                    td.number { (spread.map_or(NA.into(), |spread| content::seconds(spread.mean))) }
                    td.number { (spread.and_then(|spread| spread.imbalance).map_or(NA.into(), content::percent)) }
                    td.number { (region.rank_count) }
                    td.number { (spread.and_then(Spread::outliers_found).map_or(String::new(), |count| count.to_string())) }
                    td { @if let Some(spread) = spread { "rank " (spread.max.rank.unwrap_or_default()) " on " (spread.max.host) } }
                    td { small { (region.origin.get("seconds").map_or("", |origin| origin.name())) } }
                }
            } }
        } }
    }
}

fn details(job: &Job, region: &Region) -> Markup {
    html! {
        h2 { (content::heading(region)) " " small { (content::participants(job, region)) } }
        (picture(job, region))
        (sentences(content::findings(region).into_iter().map(|finding| (finding.label, finding.text))))
        div.scroll tabindex="0" { table.job {
            thead { tr { th { "figure" } th { "origin" } @for heading in content::headings(region) { th.number { (heading) } } } }
            tbody { @for line in content::lines(job, region) {
                tr { th scope="row" { (line.label) } td { small { (line.origin.name()) } } @for cell in line.cells(region) { td.number { (cell) } } }
            } }
        } }
    }
}

/// A bar chart of the seconds of each rank. Where a bar stands for several ranks, it is solid up to their mean.
fn picture(job: &Job, region: &Region) -> Markup {
    let (Position { x: left, y: top }, Size { width, height }) = (PLOT_CORNER, PLOT_SIZE);
    let highest = region.slices.iter().map(|slice| slice.max).fold(0.0, f64::max);
    if region.slices.len() <= 1 || highest <= 0.0 {
        return html! {};
    }
    let x = |rank: u32| left + width * f64::from(rank) / f64::from(job.size);
    let y = |seconds: f64| top + height * (1.0 - seconds / highest);
    let bar = |class: &str, first: u32, last: u32, seconds: f64| {
        let (start, span) = (x(first), x(last.saturating_add(1)) - x(first));
        let size = size((0.84 * span).max(1.0), top + height - y(seconds));
        svg::rectangle(class, at(start + 0.08 * span, y(seconds)), size)
    };
    let last_rank = format!("rank {}", job.size.saturating_sub(1));
    let shapes = html! {
        @for seconds in [0.0, 0.5 * highest, highest] {
            (svg::line("grid major", at(left, y(seconds)), at(left + width, y(seconds))))
            (svg::text("tick", at(left - 6.0, y(seconds) + 4.0), Anchor::End, &content::seconds(seconds)))
        }
        @for slice in &region.slices { g {
            title {
                @if slice.first_rank == slice.last_rank { "rank " (slice.first_rank) ": " }
                @else { "ranks " (slice.first_rank) "-" (slice.last_rank) ": " (content::seconds(slice.min)) " to " }
                (content::seconds(slice.max))
            }
            (bar("slowest", slice.first_rank, slice.last_rank, slice.max))
            (bar("mean", slice.first_rank, slice.last_rank, slice.mean))
        } }
        (svg::text("tick", at(left, 148.0), Anchor::Start, "rank 0"))
        (svg::text("tick", at(left + width, 148.0), Anchor::End, &last_rank))
    };
    let is_grouped = region.slices.len() < region.rank_count;
    html! {
        figure {
            (svg::inline("img", "Seconds by rank", size(1090.0, 152.0), shapes))
            @if is_grouped { figcaption.hint { "Each bar is a range of ranks. It is dark up to their mean, and light up to the slowest." } }
        }
    }
}

fn placement(job: &Job) -> Markup {
    html! {
        details open[job.ranks.len() <= 16] {
            summary { (content::extent(job)) @if job.ranks.len() > MAX_LISTED_RANKS { "; the first " (MAX_LISTED_RANKS) " are listed" } }
            table.job {
                thead { tr { th.number { "rank" } th { "host" } th { "CPUs" } th { "ending" } } }
                tbody { @for rank in job.ranks.iter().take(MAX_LISTED_RANKS) { tr {
                    td.number { (rank.rank) } td { (rank.host) } td { (rank.cpus.as_deref().map_or("the launcher's".into(), list)) } td { (rank.exit) }
                } } }
            }
        }
    }
}
