def no_match(s,p): return "x"
def warnings_for(a,b,c): return []
