//! The figures as one SVG picture, with a panel for each benchmark that ran.

use std::error::Error;
use std::path::{Path, PathBuf};

use headway_bench::Figures;
use plotters::coord::Shift;
use plotters::prelude::*;
use rustix::fs::{Access, access};

use super::report::{Report, size};

const PANEL: (u32, u32) = (620, 360);
const FONT: &str = "sans-serif";
/// Told apart by readers with any common colour blindness.
const COLORS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115)];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

/// Named series of figures, each with one figure for each label.
struct Panel {
    title: &'static str,
    across: &'static str,
    unit: &'static str,
    labels: Vec<String>,
    series: Vec<(String, Vec<f64>)>,
    /// The sizes that the labels stand for, if the figures are drawn as lines on logarithmic axes.
    sizes: Option<Vec<usize>>,
}

pub(super) fn path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = Path::new(text).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    if is_svg { Ok(text.into()) } else { Err("the picture is SVG, so use a name that ends in .svg") }
}

/// Fails now what would otherwise fail after all the measuring.
pub(super) fn check_folder(path: &Path) -> Result<(), String> {
    let folder = Path::new(".").join(path).with_file_name(".");
    access(if path.exists() { path } else { &folder }, Access::WRITE_OK)
        .map_err(|error| unwritable(path, error.into()))
}

fn unwritable(path: &Path, error: std::io::Error) -> String {
    format!("cannot write {}: {error}; name another file for --plot", path.display())
}

pub(super) fn write(report: &Report, path: &Path) -> Drawn {
    const HEAD: u32 = 56;
    let panels = panels(report);
    let (columns, rows) = (panels.len().min(2), panels.len().div_ceil(2));
    let mut svg = String::new();
    {
        let whole =
            SVGBackend::with_string(&mut svg, (PANEL.0 * columns as u32, PANEL.1 * rows as u32 + HEAD))
                .into_drawing_area();
        whole.fill(&WHITE)?;
        let (head, body) = whole.split_vertically(HEAD);
        head.draw_text(&report.title(), &(FONT, 18).into(), (16, 12))?;
        head.draw_text(report.footnote().unwrap_or_default(), &(FONT, 15).into(), (16, 36))?;
        for (panel, area) in panels.iter().zip(body.split_evenly((rows, columns))) {
            match &panel.sizes {
                Some(sizes) => lines(&area, panel, sizes)?,
                None => bars(&area, panel)?,
            }
        }
        whole.present()?;
    }
    Ok(std::fs::write(path, svg).map_err(|error| unwritable(path, error))?)
}

fn panels(report: &Report) -> Vec<Panel> {
    let Figures { latency, rate, bandwidth, window, overlap, waiting } = &report.figures;
    let over_sizes = |title, unit, sizes: Vec<usize>, figures: Vec<(&str, String, f64)>| {
        let figures = figures.into_iter().map(|(series, label, figure)| (series.to_owned(), label, figure));
        Panel { sizes: Some(sizes), ..Panel::new(title, "message size", unit, figures) }
    };
    let latencies = latency
        .iter()
        .flat_map(|row| [("median", size(row.bytes), row.median_us), ("p99", size(row.bytes), row.p99_us)]);
    let bandwidths = bandwidth.iter().map(|row| ("", size(row.bytes), row.bytes_per_second / 1e9));
    let rates = rate.iter().map(|row| (String::new(), row.matching.into(), row.messages_per_second / 1e6));
    let by_compute = |figure: fn(&headway_bench::Overlap) -> f64| {
        overlap
            .iter()
            .map(move |row| (report.mode(row.progress), format!("{} µs", row.compute_us), figure(row)))
    };
    let waits = waiting.iter().map(|row| (report.mode(row.progress), row.wait.into(), row.cpu_percent));
    let words = window.iter().filter(|row| row.bytes == 8);
    let words = words.map(|row| (row.memory.into(), row.operation.into(), row.median_us));
    let panels = [
        over_sizes(
            "Latency",
            "µs, one way",
            latency.iter().map(|row| row.bytes).collect(),
            latencies.collect(),
        ),
        over_sizes(
            "Bandwidth",
            "GB/s",
            bandwidth.iter().map(|row| row.bytes).collect(),
            bandwidths.collect(),
        ),
        Panel::new("Message rate, 8 bytes", "matching", "million a second", rates),
        Panel::new("CPU use while waiting", "wait policy", "% of a core", waits),
        Panel::new("Overlap", "computing", "% of the transfer hidden", by_compute(|row| row.overlap_percent)),
        Panel::new(
            "p99.9 step time",
            "computing",
            "times the computing alone",
            by_compute(|row| row.step_p999_us / row.compute_alone_us),
        ),
        Panel::new("Window, 8 bytes", "operation", "µs, with its flush", words),
    ];
    panels.into_iter().filter(|panel| !panel.labels.is_empty()).collect()
}

impl Panel {
    /// Groups figures, each given with its series and its label, in the order in which they come.
    fn new(
        title: &'static str,
        across: &'static str,
        unit: &'static str,
        figures: impl Iterator<Item = (String, String, f64)>,
    ) -> Self {
        let mut panel = Self { title, across, unit, labels: Vec::new(), series: Vec::new(), sizes: None };
        for (name, label, figure) in figures {
            if !panel.labels.contains(&label) {
                panel.labels.push(label);
            }
            match panel.series.iter_mut().find(|(known, _)| *known == name) {
                Some((_, figures)) => figures.push(figure),
                None => panel.series.push((name, vec![figure])),
            }
        }
        panel
    }

    fn extremes(&self) -> (f64, f64) {
        let figures = self.series.iter().flat_map(|(_, figures)| figures);
        figures.fold((f64::MAX, 0.0), |(least, most), &figure| (least.min(figure), figure.max(most)))
    }

    /// Draws the title and the legend, and returns a builder for the chart below them.
    fn frame<'a, 'b, 'c>(
        &self,
        area: &'a Area<'c>,
    ) -> Result<ChartBuilder<'a, 'b, SVGBackend<'c>>, Box<dyn Error>> {
        area.draw_text(self.title, &(FONT, 20).into_font().style(FontStyle::Bold).into(), (84, 10))?;
        for (((name, _), color), left) in self.series.iter().zip(COLORS).zip((84..).step_by(110)) {
            if !name.is_empty() {
                area.draw(&Rectangle::new([(left, 36), (left + 11, 47)], color.filled()))?;
                area.draw_text(name, &(FONT, 15).into(), (left + 16, 37))?;
            }
        }
        let mut builder = ChartBuilder::on(area);
        builder.margin(16).margin_top(56).margin_right(28).x_label_area_size(42).y_label_area_size(68);
        Ok(builder)
    }
}

fn lines(area: &Area, panel: &Panel, sizes: &[usize]) -> Drawn {
    let (least, most) = panel.extremes();
    let (first, last) = (sizes[0].ilog2() as i32, sizes[sizes.len() - 1].next_power_of_two().ilog2() as i32);
    let ticks = (first..=last).rev().step_by((last - first) as usize / 7 + 1).map(f64::from).collect();
    let across = (f64::from(first) - 0.3..f64::from(last) + 0.3).with_key_points(ticks);
    let decades =
        10f64.powf(least.max(1e-9).log10().floor())..10f64.powf(most.max(1e-9).log10().floor() + 1.0);
    let mut chart = panel.frame(area)?.build_cartesian_2d(Ticks(across), decades.log_scale())?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(panel.across).y_desc(panel.unit).label_style((FONT, 15)).light_line_style(TRANSPARENT);
    mesh.x_label_formatter(&|&power| size(1 << power as u32))
        .y_label_formatter(&|&figure| number(figure))
        .draw()?;
    for ((_, figures), color) in panel.series.iter().zip(COLORS) {
        let points = sizes.iter().map(|&bytes| (bytes as f64).log2()).zip(figures.iter().copied());
        chart.draw_series(LineSeries::new(points, color.filled().stroke_width(2)).point_size(3))?;
    }
    Ok(())
}

fn bars(area: &Area, panel: &Panel) -> Drawn {
    let groups = panel.labels.len();
    let across = (-0.5..groups as f64 - 0.5).with_key_points((0..groups).map(|group| group as f64).collect());
    let mut chart =
        panel.frame(area)?.build_cartesian_2d(Ticks(across), 0.0..panel.extremes().1.max(1e-3) * 1.12)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(panel.across)
        .y_desc(panel.unit)
        .label_style((FONT, 15))
        .light_line_style(TRANSPARENT)
        .disable_x_mesh();
    let label = |&group: &f64| panel.labels[group as usize].clone();
    mesh.x_label_formatter(&label).y_label_formatter(&|&figure| number(figure)).y_labels(6).draw()?;
    let width = 0.75 / panel.series.len() as f64;
    let above = TextStyle::from((FONT, 14)).pos(plotters::style::text_anchor::Pos::new(
        plotters::style::text_anchor::HPos::Center,
        plotters::style::text_anchor::VPos::Bottom,
    ));
    for (place, ((_, figures), color)) in panel.series.iter().zip(COLORS).enumerate() {
        for (group, &figure) in figures.iter().enumerate() {
            let left = group as f64 - 0.375 + place as f64 * width;
            chart
                .plotting_area()
                .draw(&Rectangle::new([(left, 0.0), (left + width * 0.92, figure)], color.filled()))?;
            chart.plotting_area().draw(&Text::new(number(figure), (left + width * 0.46, figure), &above))?;
        }
    }
    Ok(())
}

/// Three significant digits, with no zeros at the end of a fraction.
fn number(figure: f64) -> String {
    format!("{figure:.2e}").parse::<f64>().unwrap_or(figure).to_string()
}

/// An axis with chosen ticks. plotters' own cannot be labelled when its values are floating-point.
struct Ticks(plotters::coord::combinators::WithKeyPoints<plotters::coord::types::RangedCoordf64>);

impl Ranged for Ticks {
    type FormatOption = plotters::coord::ranged1d::DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        self.0.map(value, limit)
    }

    fn key_points<Hint: plotters::coord::ranged1d::KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.0.key_points(hint)
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0.range()
    }
}
