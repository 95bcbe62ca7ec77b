"""What a notebook shows of a value."""


class Shown:
    def _repr_html_(self) -> str:
        from tierra.report.notebook import html_of

        return html_of(self)
