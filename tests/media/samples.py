"""Files made on the spot."""

import base64
import io
import zlib

from PIL import Image


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def plain(colour="red", size=(40, 20), kind="PNG"):
    return saved(Image.new("RGB", size, colour), kind)


def opened(part):
    image = Image.open(io.BytesIO(base64.b64decode(part.data)))
    assert image.get_format_mimetype() == part.media_type
    return image


def is_near(pixel, expected):
    return all(abs(got - wanted) < 12 for got, wanted in zip(pixel, expected, strict=True))


def words(*lines):
    return "BT /F 8 Tf 10 TL 20 770 Td " + " ".join(f"({line}) '" for line in lines) + " ET"


SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /RGB /BPC 8 /F /AHx ID 0000ff> EI Q"
CHART = " ".join(f"{20 + 15 * bar} 100 10 {9 * bar} re f" for bar in range(1, 30))


def pdf(*pages, trailer=""):
    """Each page is given as its drawing operators."""
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>".encode()]
    resources = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for page in pages:
        contents = f"/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{resources}{contents}>>".encode())
        stream = zlib.compress(page.encode())
        objects.append(b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream))
    data, table = b"%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
    return data + (table + end).encode()


def encrypted_pdf():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
    return pdf(words("secret"), trailer=lock)
