//! A job as one web page that needs no network and no script. The templates escape every text.

use eaves_job::{Job, Region, Spread};
use maud::{Markup, html};

use super::words;
use crate::render::{NA, web_page};
use eaves_run::rank::list;

const STYLES: [&str; 2] =
    [include_str!("../commands/report/html/page.css"), include_str!("page.css")];
const RANKS_LISTED: usize = 256;
/// The plot within the picture: left, top, width and height.
const PLOT: [f64; 4] = [80.0, 10.0, 1000.0, 120.0];

pub fn page(job: &Job) -> String {
    let warnings = &job.warnings;
    let body = html! {
        h1 { code { (job.command.join(" ")) } }
        dl.key {
            div { dt { "ending" } dd.failed[!job.exit.is_success()] { (job.exit) } }
            div { dt { "results from" } dd.failed[!job.complete] { (words::extent(job)) } }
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
            section { h2 { "Notes" } (sentences(words::notes(job))) }
        }
    };
    web_page(&format!("{} · eaves job", job.command.join(" ")), &STYLES, None, body)
}

fn sentences(labelled: Vec<(&str, String)>) -> Markup {
    html! { dl.origins { @for (label, text) in labelled { dt { (label) } dd { (text) } } } }
}

/// The longest first.
fn overview(job: &Job) -> Markup {
    let seconds = |region: &Region| region.total.seconds.unwrap_or(0.0);
    let mut regions: Vec<_> = job.regions.iter().enumerate().collect();
    regions.sort_by(|a, b| seconds(b.1).total_cmp(&seconds(a.1)));
    let longest = regions.first().map_or(0.0, |first| seconds(first.1)).max(f64::MIN_POSITIVE);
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
                    td.number.bar style={ "--share:" (words::percent(seconds(region) / longest)) } {
                        (region.total.seconds.map_or(NA.into(), words::seconds))
                    }
                    td.number { (spread.map_or(NA.into(), |spread| words::seconds(spread.mean))) }
                    td.number { (spread.and_then(|spread| spread.imbalance).map_or(NA.into(), words::percent)) }
                    td.number { (region.rank_count) }
                    td.number { (spread.and_then(Spread::outliers_found).map_or(String::new(), |count| count.to_string())) }
                    td { @if let Some(spread) = spread { "rank " (spread.max.rank.unwrap_or_default()) " on " (spread.max.host) } }
                    td { small { (region.origin.get("seconds").map_or("", String::as_str)) } }
                }
            } }
        } }
    }
}

fn details(job: &Job, region: &Region) -> Markup {
    html! {
        h2 { (words::heading(region)) " " small { (words::members(job, region)) } }
        (picture(job, region))
        (sentences(words::findings(region)))
        div.scroll tabindex="0" { table.job {
            thead { tr { th { "figure" } th { "origin" } @for heading in words::headings(region) { th.number { (heading) } } } }
            tbody { @for line in words::lines(job, region) {
                tr { th scope="row" { (line.label) } td { small { (line.origin) } } @for cell in line.cells(region) { td.number { (cell) } } }
            } }
        } }
    }
}

/// Seconds by rank. Where a bar stands for several ranks, it is solid up to their mean.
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
                    text.tick x=(left - 6.0) y=(y(part * highest) + 4.0) text-anchor="end" { (words::seconds(part * highest)) }
                }
                @for slice in &region.slices { g {
                    title {
                        @if slice.first_rank == slice.last_rank { "rank " (slice.first_rank) ": " }
                        @else { "ranks " (slice.first_rank) "-" (slice.last_rank) ": " (words::seconds(slice.min)) " to " }
                        (words::seconds(slice.max))
                    }
                    (bar("slowest", slice.first_rank, slice.last_rank, slice.max))
                    (bar("mean", slice.first_rank, slice.last_rank, slice.mean))
                } }
                text.tick x=(left) y="148" { "rank 0" }
                text.tick x=(left + width) y="148" text-anchor="end" { "rank " (job.size.saturating_sub(1)) }
            }
            @if is_grouped { figcaption.hint { "Each bar is a run of ranks: dark up to their mean, light up to the slowest." } }
        }
    } }
}

fn placement(job: &Job) -> Markup {
    html! {
        details open[job.ranks.len() <= 16] {
            summary { (words::extent(job)) @if job.ranks.len() > RANKS_LISTED { "; the first " (RANKS_LISTED) " are listed" } }
            table.job {
                thead { tr { th.number { "rank" } th { "host" } th { "CPUs" } th { "ending" } } }
                tbody { @for rank in job.ranks.iter().take(RANKS_LISTED) { tr {
                    td.number { (rank.rank) } td { (rank.host) } td { (rank.cpus.as_deref().map_or("the launcher's".into(), list)) } td { (rank.exit) }
                } } }
            }
        }
    }
}
