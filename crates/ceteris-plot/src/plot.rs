//! A picture, and its settings.

use std::io::Write;
use std::path::Path;

use ceteris_core::{Error, Result, check, write_atomically};

use crate::series::Series;

/// Past this many, colours can no longer be told apart.
pub(crate) const MOST_SERIES: usize = 12;
pub(crate) const MOST_ROWS: usize = 200;

/// How the series are drawn.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// Outlines of shares, filled down to zero.
    Histogram,
    /// Lines, with their ranges as bands.
    Lines,
    /// The same, with a dot at each point and both axes logarithmic.
    LogLines,
    /// A dot and a bar in each of these rows, with the values along the bottom.
    Rows(Vec<String>),
}

/// A picture of a result. Each constructor fails if there is nothing to draw, a value is not
/// finite, or there are more than 12 series or 200 rows of dots.
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot {
    pub(crate) form: Form,
    pub(crate) series: Vec<Series>,
    /// Values that get a dashed line.
    pub(crate) references: Vec<f64>,
    pub(crate) title: String,
    pub(crate) note: String,
    pub(crate) x_label: String,
    pub(crate) y_label: String,
    pub(crate) size: Option<(u32, u32)>,
}

impl Plot {
    pub(crate) fn new(form: Form, series: Vec<Series>) -> Result<Self> {
        let rows = if let Form::Rows(rows) = &form { rows.len() } else { 0 };
        if series.len() > MOST_SERIES || rows > MOST_ROWS {
            let problem = format!("holds {MOST_SERIES} series and {MOST_ROWS} rows at most");
            return Err(Error::setting("plot", problem + "; draw a part at a time"));
        }
        if series.iter().all(|series| series.points.is_empty()) {
            return Err(Error::TooFew("there is nothing to draw".into()));
        }
        let least = if matches!(form, Form::LogLines) { 1e-100 } else { -check::LARGEST };
        for Series { label, points } in &series {
            let mut values =
                points.iter().flat_map(|p| [p.at, p.value, p.range.lower, p.range.upper]);
            if let Some(value) = values.find(|value| !(least..=check::LARGEST).contains(value)) {
                let problem = format!("cannot place the value {value:e} of `{label}` on its axis");
                return Err(Error::setting("plot", problem));
            }
        }
        let [title, note, x_label, y_label] = Default::default();
        Ok(Self { form, series, references: Vec::new(), title, note, x_label, y_label, size: None })
    }

    /// Sets the title.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Sets the line under the title, which by default says what the bars or bands mean.
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Sets the label of the horizontal axis.
    pub fn x_label(self, label: impl Into<String>) -> Self {
        Self { x_label: label.into(), ..self }
    }

    /// Sets the label of the vertical axis.
    pub fn y_label(self, label: impl Into<String>) -> Self {
        Self { y_label: label.into(), ..self }
    }

    /// Adds a dashed line at an effect, a coverage or whatever else is plotted.
    pub fn reference(mut self, value: f64) -> Self {
        self.references.push(value);
        self
    }

    /// Sets the width and the height in pixels, each from 300 to 20,000. The default is 640 by
    /// 400, or as high as the rows need.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: Some((width, height)), ..self }
    }

    /// The picture as an SVG document. Fails if the size or a reference is out of range.
    pub fn to_svg(&self) -> Result<String> {
        if let Some((width, height)) = self.size {
            check::within("width", width, 300..=20_000)?;
            check::within("height", height, 300..=20_000)?;
        }
        check::finite("references", &self.references)?;
        if matches!(self.form, Form::LogLines) && self.references.iter().any(|&at| at < 1e-100) {
            return Err(Error::setting("reference", "must be positive on a logarithmic axis"));
        }
        self.render().map_err(Error::other)
    }

    /// Writes the SVG document. An earlier file is replaced only once the new one is complete.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, svg) = (path.as_ref(), self.to_svg()?);
        write_atomically(path, |mut file| {
            file.write_all(svg.as_bytes()).map_err(|error| Error::file(path, error))
        })
    }
}
