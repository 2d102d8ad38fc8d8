"""Documents and images for tests. Run as a script, it writes one of each into the current folder."""

import io
import zipfile
from pathlib import Path

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches


def saved(document, *arguments):
    document.save(stream := io.BytesIO(), *arguments)
    return stream.getvalue()


def image(form="PNG", size=(64, 48), colour="red", mode="RGB"):
    return saved(Image.new(mode, size, colour), form)


def word(*paragraphs, author="Author"):
    document = docx.Document()
    document.core_properties.author = author
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document)


def letter():
    document = docx.Document()
    document.add_heading("Notice of renewal")
    tracked = f'<w:ins {nsdecls("w")} w:id="1" w:author="A"><w:r><w:t>in March</w:t></w:r></w:ins>'
    document.add_paragraph("The lease ends ")._p.append(parse_xml(tracked))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Rent", "950"), strict=True):
        cell.text = text
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    return saved(document)


def workbook(rows=0):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sales = book.add_worksheet("Sales")
        sales.write_row("A1", ["North", 120, 80])
        sales.write_formula("D1", "=SUM(B1:C1)", book.add_format({"bold": True, "num_format": "0.00"}), 200)
        sales.write_column("A2", [f"row {number}" for number in range(rows)])
        book.add_worksheet("Notes").write("C7", "Excludes VAT")
        book.add_worksheet("Raw").write_column("A1", range(rows))
    return stream.getvalue()


def slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Churn fell"
    slide.notes_slide.notes_text_frame.text = "Pause here"
    box = [Inches(1)] * 4
    slide.shapes.add_group_shape().shapes.add_textbox(*box).text = "In a group"
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Churn", (7, 4))
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, *box, figures)
    slide.shapes.add_picture(io.BytesIO(image(colour="green")), *box)
    return saved(deck)


def pdf(text):
    """One page, with a filled form field."""
    content = f"BT /F 12 Tf 20 50 Td ({text}) Tj ET"
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[5 0 R]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 100]/Contents 4 0 R/Annots[5 0 R]/Resources{font}>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        "<</Type/Annot/Subtype/Widget/FT/Tx/T(payer)/V(Acme)/Rect[20 10 200 30]>>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def archive(members):
    """Each member is a list of chunks."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, chunks in members.items():
            with packed.open(name, "w") as member:
                member.writelines(chunks)
    return stream.getvalue()


if __name__ == "__main__":
    made = {"letter.docx": letter(), "sales.xlsx": workbook(), "deck.pptx": slides(), "chart.png": image()}
    for name, data in (made | {"invoice.pdf": pdf("Total due: 418"), "scan.pdf": image("PDF", colour="blue")}).items():
        Path(name).write_bytes(data)
