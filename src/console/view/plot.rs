//! Metrics as four bar plots and a table of tools. Only the bars are SVG, so that they stretch to
//! any width while the labels keep their size.

use maud::{Markup, html};
use sluice_core::time::Timestamp;

use super::parts::{filtered, table};
use super::text::{Visible, clock, number, percent};
use crate::admin::{Metrics, Tally};
use crate::console::layout::Section;

/// A bar for each hour of a day, each six hours of a week, and each day of a month.
const MAX_BARS: usize = 31;

struct Plot {
    name: &'static str,
    class: &'static str,
    is_rate: bool,
    read: fn(&Tally) -> Option<f64>,
}

const PLOTS: [Plot; 4] = [
    Plot { name: "Calls", class: "accent", is_rate: false, read: |tally| Some(tally.calls as f64) },
    Plot { name: "Refusals", class: "warning", is_rate: false, read: |tally| Some(tally.refused as f64) },
    Plot { name: "Failure rate", class: "bad", is_rate: true, read: |tally| tally.failure_rate },
    Plot { name: "Write error rate", class: "bad", is_rate: true, read: |tally| tally.write_error_rate },
];

pub fn plots(metrics: &Metrics) -> Markup {
    let bars: Vec<_> = metrics
        .series
        .chunks(metrics.series.len().div_ceil(MAX_BARS).max(1))
        .filter_map(|hours| Some((hours.first()?.hour, Tally::sum(hours.iter().map(|hour| hour.tally)))))
        .collect();
    html! { div.plots { @for plot in &PLOTS { (plot.draw(metrics, &bars)) } } }
}

pub fn tools(metrics: &Metrics) -> Markup {
    let rows = html! {
        @for used in &metrics.tools {
            @let tally = used.tally;
            tr {
                td { a.mono href=(filtered(Section::AUDIT.path, "tool", &used.tool)) { (Visible(&used.tool)) } }
                @for count in [tally.calls, tally.refused, tally.errors, tally.unknown] {
                    td.number.zero[count == 0] { (number(count)) }
                }
                td.number { (percent(tally.failure_rate)) }
                td.number { @if let Some(mean) = tally.mean_duration_ms { (number(mean)) " ms" } @else { "–" } }
            }
        }
    };
    let columns = ["Tool", "#Calls", "#Refused", "#Errors", "#Unknown", "#Failure rate", "#Mean time"];
    table("Tools", &columns, rows, "No calls in this period.")
}

impl Plot {
    fn draw(&self, metrics: &Metrics, bars: &[(Timestamp, Tally)]) -> Markup {
        let peak = bars.iter().filter_map(|(_, tally)| (self.read)(tally)).fold(0.0, f64::max);
        let total = self.format((self.read)(&metrics.total));
        let summary = format!("{}: {total} in all, and at most {} in one bar", self.name, self.format(Some(peak)));
        html! {
            figure.card.plot {
                figcaption {
                    span { (self.name) } strong { (total) }
                    @if peak > 0.0 { span.hint { "peak " (self.format(Some(peak))) } }
                }
                svg.(self.class) viewBox={ "0 0 " (bars.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(summary) {
                    @for (place, (start, tally)) in bars.iter().enumerate() {
                        @let value = (self.read)(tally);
                        // The least that is not nothing still shows.
                        @let height = value.filter(|value| *value > 0.0).map_or(0, |value| ((value / peak * 100.0) as u32).max(2));
                        g {
                            title { (clock(*start, 0..16)) " UTC: " (self.format(value)) }
                            rect.slot x=(place * 10) width="10" height="100" {}
                            rect x=(place * 10 + 1) y=(100 - height) width="8" height=(height) {}
                        }
                    }
                }
                div.axis { span { (day(metrics.since)) } span { (day(metrics.until)) " UTC" } }
            }
        }
    }

    fn format(&self, value: Option<f64>) -> String {
        if self.is_rate { percent(value) } else { number(value.unwrap_or_default() as u64) }
    }
}

/// "31 Jan 09:00".
fn day(at: Timestamp) -> String {
    let date = at.date_time().to_rfc2822();
    format!("{} {}", date.split(' ').skip(1).take(2).collect::<Vec<_>>().join(" "), clock(at, 11..16))
}
