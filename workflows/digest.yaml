name: digest
description: Fetch articles, drop repeats, summarise and tag each one, and write a Markdown report.
inputs:
  urls:
    type: array
    items: {type: string}
    default: []
    description: Feeds or pages, on hosts that allow_hosts in perdure.toml lists. With none, an invented sample is read.
  limit: {type: integer, minimum: 1, default: 20, description: The most articles in a report}
defaults:
  temperature: 0
  max_tokens: 300
nodes:
  sample: {type: tool, if: not inputs.urls, tool: activities.news.sample}
  fetched:
    type: map
    if: inputs.urls
    over: "{{ inputs.urls }}"
    on_error: skip
    nodes:
      page: {type: http, url: "{{ item }}"}
      found: {type: tool, tool: activities.news.articles, args: {url: "{{ item }}", body: "{{ page.body }}"}}
  articles:
    type: tool
    tool: activities.news.distinct
    args:
      found: "{{ sample | default([]) + fetched | default([]) | select | flatten }}"
      limit: "{{ inputs.limit }}"
  entries:
    type: map
    over: "{{ articles }}"
    on_error: skip
    concurrency: 4
    nodes:
      summary:
        type: llm
        prompt: "{{ item.title }}\n{{ item.text }}\n\nSummarise the article above in one short sentence."
      keywords:
        type: llm
        prompt: "{{ item.title }}\n{{ item.text }}\n\nGive three keywords for the article above."
        output: {keywords: {type: array, items: {type: string, maxLength: 40}, minItems: 1, maxItems: 3}}
      tag:
        type: classify
        text: "{{ item.title }}. {{ summary }}"
        labels:
          science: Research and nature
          technology: Software and machines
          business: Companies, prices and trade
        ends: [otherwise]
    result:
      title: "{{ item.title }}"
      url: "{{ item.url }}"
      summary: "{{ summary.split() | join(' ') }}"
      keywords: "{{ keywords.keywords }}"
      tag: "{{ tag.label | default('other') }}"
  day: {type: value, value: "{{ (run.scheduled_at or run.started_at)[:10] }}"}
  report:
    type: tool
    tool: activities.news.report
    args:
      day: "{{ day }}"
      entries: "{{ entries | select }}"
      unread: "{{ errors.fetched.items | default([]) | map(attribute='message') }}"
      unsummarised: "{{ zip(articles, entries) | rejectattr('1') | map(attribute='0.title') }}"
  saved: {type: tool, tool: perdure.files.write, args: {path: "digests/{{ day }}.md", text: "{{ report }}"}}
outputs:
  file: "{{ saved.path }}"
  report: "{{ report }}"
