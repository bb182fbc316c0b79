//! Laying a picture out, and drawing it with plotters.

use plotters::element::DashedPathElement;
use plotters::prelude::*;

use crate::axis::Axis;
use crate::plot::{Form, MOST_SERIES, Plot};
use crate::series::Point;

type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
const PALETTE: [u32; MOST_SERIES] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x882255, 0x999933,
    0x332288, 0x888888, 0x664400,
];
const INK: RGBColor = RGBColor(40, 40, 40);
const FAINT: RGBColor = RGBColor(105, 105, 105);
const GRID: RGBColor = RGBColor(234, 234, 234);
const MARGIN: i32 = 16;
const LINE: i32 = 20;
/// Pixels.
const BODY: f64 = 13.0;
const TITLE: f64 = 17.0;

fn colour(series: usize) -> RGBColor {
    let [_, red, green, blue] = PALETTE[series].to_be_bytes();
    RGBColor(red, green, blue)
}

fn font(pixels: f64, colour: &RGBColor) -> TextStyle<'_> {
    // plotters divides sizes by this.
    ("sans-serif", 1.24 * pixels).into_font().color(colour)
}

/// About how wide a viewer will set a character, in units of the font's size.
fn advance(character: char) -> f64 {
    match character {
        'i' | 'j' | 'l' | 'f' | 't' | 'r' | ' ' | '.' | ',' | ':' | ';' => 0.36,
        'm' | 'w' | 'M' | 'W' | '%' | '\u{2e80}'.. => 1.0,
        _ if character.is_uppercase() => 0.72,
        _ => 0.63,
    }
}

fn width_of(text: &str) -> i32 {
    (BODY * text.chars().map(advance).sum::<f64>()).ceil() as i32
}

/// Cuts text to a width. plotters escapes markup, but not the characters that XML forbids.
fn fit(text: &str, pixels: f64, width: i32) -> String {
    let (mut fitted, mut used) = (String::new(), 0.0);
    for character in text.chars() {
        used += pixels * advance(character);
        if used > f64::from(width) {
            return fitted + "…";
        }
        let forbidden = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        fitted.push(if forbidden { ' ' } else { character });
    }
    fitted
}

/// An entry of the legend: its series, its label, and its offset from the legend's corner.
struct Entry(usize, String, (i32, i32));

impl Plot {
    pub(crate) fn render(&self) -> Drawn<String> {
        let width = self.size.map_or(640, |(width, _)| width as i32);
        let room = width - 2 * MARGIN;
        let legend = self.legend(room);
        let legend_top = MARGIN + 26 + if self.note.is_empty() { 0 } else { LINE };
        let top = legend_top + legend.last().map_or(0, |Entry(.., (_, y))| y + LINE) + 4;
        let height = match (self.size, &self.form) {
            (Some((_, height)), _) => height as i32,
            (None, Form::Rows(rows)) => {
                top + 70 + rows.len() as i32 * (18 + 7 * self.series.len() as i32)
            }
            (None, _) => 400,
        };
        let height = height.max(top + 120);
        let (x, y) = self.axes(width, height - top);
        let left = y.labels().map(width_of).max().unwrap_or(0)
            + if self.y_label.is_empty() { 10 } else { 34 };

        let mut svg = String::new();
        let size = (width as u32, height as u32);
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(&fit(&self.title, TITLE, room), &font(TITLE, &INK), (MARGIN, MARGIN))?;
        root.draw_text(&fit(&self.note, BODY, room), &font(BODY, &FAINT), (MARGIN, MARGIN + 25))?;
        for Entry(series, label, (x, y)) in legend {
            let (x, y) = (MARGIN + x, legend_top + y);
            root.draw(&Rectangle::new([(x, y), (x + 10, y + 10)], colour(series).filled()))?;
            root.draw_text(&label, &font(BODY, &INK), (x + 15, y))?;
        }
        let mut chart = ChartBuilder::on(&root)
            .margin(12)
            .margin_top(top)
            .margin_right(28)
            .x_label_area_size(44)
            .y_label_area_size(left)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .bold_line_style(GRID)
            .axis_style(GRID)
            .set_all_tick_mark_size(3)
            .label_style(font(BODY, &INK))
            .x_desc(fit(&self.x_label, BODY, room - left))
            .y_desc(fit(&self.y_label, BODY, height - top))
            .draw()?;
        self.draw_references(&chart)?;
        self.draw_series(&chart)?;
        root.present()?;
        drop((chart, root));
        Ok(svg)
    }

    fn legend(&self, room: i32) -> Vec<Entry> {
        let (mut entries, mut x, mut y) = (Vec::new(), 0, 0);
        for (index, series) in self.series.iter().enumerate().filter(|(_, s)| !s.label.is_empty()) {
            let label = fit(&series.label, BODY, room - 30);
            let width = width_of(&label) + 28;
            if x > 0 && x + width > room {
                (x, y) = (0, y + LINE);
            }
            entries.push(Entry(index, label, (x, y)));
            x += width;
        }
        entries
    }

    fn axes(&self, width: i32, height: i32) -> (Axis, Axis) {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let positions = points().map(|point| point.at);
        let values = points().flat_map(|p| [p.value, p.range.lower, p.range.upper]);
        let references = self.references.iter().copied();
        let (across, up) =
            ((width / 70).clamp(4, 12) as usize, (height / 40).clamp(4, 12) as usize);
        match &self.form {
            Form::Histogram => {
                (Axis::linear(positions.chain(references), across), Axis::shares(values, up))
            }
            Form::Lines => {
                (Axis::linear(positions, across), Axis::linear(values.chain(references), up))
            }
            Form::LogLines => (
                Axis::logarithmic(positions, across),
                Axis::logarithmic(values.chain(references), up),
            ),
            Form::Rows(rows) => (
                Axis::linear(values.chain(references), across - 1),
                Axis::rows(rows.iter().map(|row| fit(row, BODY, width * 2 / 5))),
            ),
        }
    }

    fn draw_references(&self, chart: &Chart<'_, '_>) -> Drawn {
        let (x, y) = (chart.x_range(), chart.y_range());
        self.references.iter().try_for_each(|&at| {
            let ends = match self.form {
                Form::Histogram | Form::Rows(_) => [(at, y.start), (at, y.end)],
                Form::Lines | Form::LogLines => [(x.start, at), (x.end, at)],
            };
            chart.plotting_area().draw(&DashedPathElement::new(ends, 4, 4, FAINT))
        })
    }

    fn draw_series(&self, chart: &Chart<'_, '_>) -> Drawn {
        let area = chart.plotting_area();
        for (index, series) in self.series.iter().enumerate() {
            let (colour, points) = (colour(index), &series.points);
            let stroke = colour.stroke_width(2);
            if let Form::Rows(_) = self.form {
                // Series share a row by standing a little apart.
                let shift = 0.6 * ((index as f64 + 0.5) / self.series.len() as f64 - 0.5);
                for &Point { at, value, range } in points {
                    let bar = [(range.lower, at + shift), (range.upper, at + shift)];
                    area.draw(&PathElement::new(bar, stroke))?;
                    area.draw(&Circle::new((value, at + shift), 4, colour.filled()))?;
                }
                continue;
            }
            let floor = |p: &Point| {
                (p.at, if matches!(self.form, Form::Histogram) { 0.0 } else { p.range.lower })
            };
            let ceiling = points.iter().map(|p| (p.at, p.range.upper));
            let band: Vec<_> = ceiling.chain(points.iter().rev().map(floor)).collect();
            area.draw(&Polygon::new(band, colour.mix(0.16)))?;
            let line: Vec<_> = points.iter().map(|p| (p.at, p.value)).collect();
            if matches!(self.form, Form::LogLines) || line.len() == 1 {
                line.iter().try_for_each(|&at| area.draw(&Circle::new(at, 3, colour.filled())))?;
            }
            area.draw(&PathElement::new(line, stroke))?;
        }
        Ok(())
    }
}
