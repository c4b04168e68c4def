//! Renders a job as one web page that needs no network and no script. The templates escape all text.

use eaves_job::{Job, Region, Spread};
use eaves_run::rank::list;
use maud::{Markup, html};

use super::content;
use crate::render::{NA, web_page};

const STYLES: [&str; 2] =
    [include_str!("../commands/report/html/page.css"), include_str!("page.css")];
const MAX_LISTED_RANKS: usize = 256;
/// The plot area's left edge, top edge, width and height within the picture.
const PLOT: [f64; 4] = [80.0, 10.0, 1000.0, 120.0];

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
    let [left, top, width, height] = PLOT;
    let highest = region.slices.iter().map(|slice| slice.max).fold(0.0, f64::max);
    let x = |rank: u32| left + width * f64::from(rank) / f64::from(job.size);
    let y = |seconds: f64| top + height * (1.0 - seconds / highest);
    let bar = |class: &str, first: u32, last: u32, seconds: f64| {
        let (start, span) = (x(first), x(last.saturating_add(1)) - x(first));
        let [x, y, width, height] =
            [start + 0.08 * span, y(seconds), (0.84 * span).max(1.0), top + height - y(seconds)]
                .map(|length| format!("{length:.1}"));
        html! { rect class=(class) x=(x) y=(y) width=(width) height=(height) {} }
    };
    let is_grouped = region.slices.len() < region.rank_count;
    html! { @if region.slices.len() > 1 && highest > 0.0 {
        figure {
            svg role="img" aria-label="Seconds by rank" viewBox="0 0 1090 152" {
                @for part in [0.0, 0.5, 1.0] {
                    line.grid.major x1=(left) x2=(left + width) y1=(y(part * highest)) y2=(y(part * highest)) {}
                    text.tick x=(left - 6.0) y=(y(part * highest) + 4.0) text-anchor="end" { (content::seconds(part * highest)) }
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
                text.tick x=(left) y="148" { "rank 0" }
                text.tick x=(left + width) y="148" text-anchor="end" { "rank " (job.size.saturating_sub(1)) }
            }
            @if is_grouped { figcaption.hint { "Each bar is a range of ranks. It is dark up to their mean, and light up to the slowest." } }
        }
    } }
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
