# The viewer that `gtrace view` puts before a trace's data. Its scripts are joined as they are.

VIEWER_SOURCES := $(addprefix userspace/view/page/,page.html style.css) \
	$(sort $(wildcard userspace/view/page/*.js))
GENERATED += $(BUILD)/generated/viewer.html.inc

$(BUILD)/generated/viewer.html: scripts/join-viewer $(VIEWER_SOURCES)
	mkdir -p $(@D)
	$^ > $@

$(BUILD)/generated/viewer.html.inc: $(BUILD)/generated/viewer.html
	$(embed)
