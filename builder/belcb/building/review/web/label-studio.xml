<View>
  {% for name in ("premise", "hypothesis") %}
  <Header value="{{ form.HEADINGS[name] }}" />
  <Text name="{{ name }}" value="${{ name }}" />
  {% endfor %}
  <Header value="{{ question }}" />
  <Choices name="label" required="true" toName="hypothesis" choice="single-radio" showInline="true">
    {% for choice in choices %}
    <Choice value="{{ choice }}" />
    {% endfor %}
  </Choices>
  <Header value="Ці натуральна гэта гучыць па-беларуску?" />
  <Choices name="natural" toName="hypothesis" choice="single-radio" showInline="true">
    {% for choice in form.NATURAL_CHOICES %}
    <Choice value="{{ choice }}" />
    {% endfor %}
  </Choices>
  <Header value="{{ form.HEADINGS['comment'] }}" />
  <TextArea name="comment" toName="hypothesis" maxSubmissions="1" />
</View>
