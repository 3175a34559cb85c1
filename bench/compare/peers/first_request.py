"""The least that a script does to stream one answer through an SDK: API URL MODEL PROMPT."""

import sys

api, url, model, prompt = sys.argv[1:]

if api == "gemini":
    from google import genai

    with genai.Client(api_key="dummy", http_options={"base_url": url}) as gemini:
        for response in gemini.models.generate_content_stream(model=model, contents=prompt):
            print(response.text or "", end="")
elif api == "anthropic":
    import anthropic

    for event in anthropic.Anthropic(base_url=url, api_key="dummy").messages.create(
        model=model, max_tokens=1000, messages=[{"role": "user", "content": prompt}], stream=True
    ):
        if event.type == "content_block_delta" and event.delta.type == "text_delta":
            print(event.delta.text, end="")
else:
    import openai

    client = openai.OpenAI(base_url=url, api_key="dummy")
    if api == "openai-chat":
        for chunk in client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": prompt}], stream=True
        ):
            print(chunk.choices[0].delta.content or "", end="")
    else:
        for item in client.responses.create(model=model, input=prompt, stream=True):
            if item.type == "response.output_text.delta":
                print(item.delta, end="")
