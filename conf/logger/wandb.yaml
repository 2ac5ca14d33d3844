mode: offline # online uploads as the sweep runs
project: vidoubt
entity: null
tags: []
