from tests.media.samples import SCAN, encrypted_pdf, opened, pdf, plain, words


async def test_an_image_is_known_by_its_content_and_fits_the_model(bench):
    bench.put("picture.txt", plain(size=(40, 20), kind="JPEG"))
    bench.context["image_side"] = 10
    output = await bench.call("read_file", path="picture.txt")
    assert output.text == "picture.txt: 40x20 pixels, shown at 10x5"
    assert opened(*output.images).size == (10, 5)


async def test_what_cannot_be_decoded_never_reaches_the_model(bench):
    flipped = bytearray(plain())
    flipped[45] ^= 1
    bench.put("a.png", bytes(flipped))
    bench.put("a.pdf", encrypted_pdf())
    assert await bench.error("read_file", path="a.png") == "a.png is a damaged or incomplete image."
    assert "a.pdf is an encrypted PDF" in await bench.error("read_file", path="a.pdf")


async def test_a_pdf_is_read_by_pages(bench):
    bench.put("a.pdf", pdf(words("one"), words("two"), SCAN, words("four")))
    output = await bench.call("read_file", path="a.pdf", offset=2, limit=2)
    assert (
        output.text == "[Page 2]\ntwo\n[Page 3, shown as an image]\n[Pages 2-3 of 4. Continue with offset=4.]"
    )
    assert len(output.images) == 1
    assert "its last is page 4" in await bench.error("read_file", path="a.pdf", offset=5)


async def test_pages_keep_within_the_room(bench):
    short, long = words(*["x" * 50] * 10), words(*["y" * 50] * 40)
    bench.put("a.pdf", pdf(short, short, long, short))
    bench.context["room"] = 1000
    first, third = [await bench.text("read_file", path="a.pdf", offset=offset) for offset in (1, 3)]
    assert first.endswith("x\n[Pages 1-1 of 4. Continue with offset=2.]")
    assert third.endswith("[The rest of this page does not fit.]\n[Pages 3-3 of 4. Continue with offset=4.]")
    assert max(len(first), len(third)) <= 1000
