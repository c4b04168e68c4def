//! `eaves bench markers`: the overhead of markers, as text and CSV.

use eaves_run::bench::markers::{self, MarkerCost, MarkerCosts};

use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, NA, NumberStyle, Table, TextStyle, Tone};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open(Stream::Stdout)?;
    output.write(&markers::measure()?)?;
    Ok(0)
}

impl Report for MarkerCosts {
    fn text(&self, text_style: &TextStyle) -> String {
        let shown = |value: Option<f64>, decimals| {
            value.map_or(NA.into(), |value| format!("{value:.decimals$}"))
        };
        let nanoseconds = |seconds: Option<f64>| shown(seconds.map(|seconds| seconds * 1e9), 1);
        let mut table = Table::new([
            Align::Left,
            Align::Right,
            Align::Right,
            Align::Right,
            Align::Right,
            Align::Left,
        ]);
        table.row(Tone::Faint, ["", "regions", "pair [ns]", "two reads [ns]", "ratio", "of"]);
        let mut notes = String::new();
        for point in &self.points {
            let regions = NumberStyle::whole("").format(point.regions.into());
            let times = [
                nanoseconds(point.seconds),
                nanoseconds(point.bare_seconds),
                shown(point.ratio, 2),
            ];
            table.row(
                Tone::Plain,
                [point.case.into(), regions].into_iter().chain(times).chain([point.bare.into()]),
            );
            if let (Some(problem), 1) = (point.problem.get(), point.regions) {
                notes += &text_style.paragraph(Tone::Warning, "n/a: ", &problem.cause);
                notes += &text_style.remedy(5, &problem.remedy);
            }
        }
        let method = "The figures are medians of 31 alternating rounds. The regions are used in turn, and the time of a pair includes its loop.";
        format!(
            "{}\n{}{notes}",
            table.render(text_style),
            text_style.paragraph(Tone::Plain, "", method)
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |point: &MarkerCost| {
            let cause = point.problem.get().map_or("", |problem| &problem.cause);
            let numbers =
                [Some(point.regions.into()), point.seconds, point.bare_seconds, point.ratio];
            let numbers = numbers.map(|value| value.map_or(Cell::Empty, Cell::number));
            [Cell::text(point.case)]
                .into_iter()
                .chain(numbers)
                .chain([point.bare, cause].map(Cell::text))
                .collect()
        };
        let header = ["case", "regions", "seconds", "bare_seconds", "ratio", "bare", "cause"]
            .map(Cell::text)
            .to_vec();
        [header].into_iter().chain(self.points.iter().map(row)).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<MarkerCosts>("bench-markers", "eaves bench markers");
}
