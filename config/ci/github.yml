# Comment `/agentd Find the cause, and fix it` on an issue. The agent works on the default branch,
# its answer comes back as a comment, and its changes as a patch among the run's artifacts.
#
# It needs a model's key among the repository's secrets, and the variable AGENTD_SOURCE: where your
# agentd is, as in git+https://HOST/PATH@COMMIT. The package of that name on PyPI is somebody else's.
name: agentd

on:
  issue_comment:
    types: [created]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  work:
    if: >-
      !github.event.issue.pull_request
      && startsWith(github.event.comment.body, '/agentd ')
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions: # the job that runs the agent can write nothing
      contents: read
      issues: read
      pull-requests: read
    outputs:
      status: ${{ steps.agent.outputs.status }}
      text: ${{ steps.agent.outputs.text }}
    steps:
      - name: Install the sandbox
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes bubblewrap
          # Ubuntu's AppArmor denies bubblewrap its namespaces. This lasts as long as the job's machine.
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install agentd
        env:
          SOURCE: ${{ vars.AGENTD_SOURCE }}
        run: pipx install "${SOURCE:?set the variable AGENTD_SOURCE}"

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Install your project's tools and dependencies here: the agent's commands have no network.

      - name: Run the agent
        id: agent
        env: # text from the event reaches a script only through a variable
          COMMENT: ${{ github.event.comment.body }}
          ISSUE: ${{ github.event.issue.number }}
          GH_TOKEN: ${{ github.token }} # to read the issue; the agent's commands get none of these
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          AGENTD_MODEL: ${{ vars.AGENTD_MODEL }} # optional
          AGENTD_SANDBOX__KIND: bubblewrap
        run: |
          agentd run --mode auto --max-steps 100 --timeout 1200 "Issue #$ISSUE. ${COMMENT#* }"

      - name: Collect the changes
        id: changes
        if: ${{ !cancelled() && steps.agent.outputs.status }}
        # Not `git add`, which would obey the config of a submodule that the agent had filled in.
        run: |
          git ls-files -z --modified --others --exclude-standard | git update-index -z --add --remove --replace --stdin
          git diff-index --cached --patch --binary HEAD > "$RUNNER_TEMP/agentd.patch"
          if [ -s "$RUNNER_TEMP/agentd.patch" ]; then echo "any=true" >> "$GITHUB_OUTPUT"; fi

      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() && steps.changes.outputs.any }}
        with:
          name: patch
          path: ${{ runner.temp }}/agentd.patch

  reply:
    needs: work
    if: ${{ !cancelled() && needs.work.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      issues: write
    steps:
      - name: Reply
        env:
          STATUS: ${{ needs.work.outputs.status || 'did not start' }}
          TEXT: ${{ needs.work.outputs.text }}
          ISSUE: ${{ github.event.issue.number }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        # Indented as code, so that the model's text can mention nobody and embed nothing.
        run: |
          quoted=$(tr -d '\r' <<< "$TEXT" | fold --spaces --width 110 | sed 's/^/    /')
          printf 'agentd: %s. [The run, with any patch](%s)\n\n%s\n' "$STATUS" "$RUN" "${quoted:0:60000}" |
            gh issue comment "$ISSUE" --body-file -
