/* red-opt or red-run, whichever TOOL names. The tool itself is in libred.so. */
int TOOL(void);

int main(void) { return TOOL(); }
